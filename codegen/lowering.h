// Lowers scheduled pipelines to functions that need no Halide runtime, by running the passes in passes/.
#pragma once

#include "schedules/common/pipeline.h"
#include "target/isa.h"

namespace convc {

struct LoweringContext {
    const Isa &isa;
    /// Without the feature NoAsserts, a bound that does not hold prints its condition and aborts.
    Halide::Target target;
    std::string function_name;
    std::vector<Halide::Argument> arguments;
};

struct StandaloneFunction {
    Halide::Internal::LoweredFunc function;
    int64_t workspace_bytes;
};

/// The function returns the fallback flag. The pipelines share one workspace.
StandaloneFunction lower_pipelines(const ComputePipelines &pipelines, const LoweringContext &context);

/// A pipeline that Halide can lower or print.
Halide::Pipeline make_halide_pipeline(const BlockPipeline &pipeline);

}  // namespace convc
