// The table of candidate kernels that `convc board` generates for the on-device tuner.
#pragma once

#include <cstddef>
#include <vector>

#include "runtime/convc.h"
#include "spec/layer.h"

namespace convc {

/// One plan, compiled as a layer of a generated library.
struct CandidateKernel {
    const char *plan;
    const char *record_prefix, *record_suffix;  // the text of its tuning record before and after the microseconds
    int (*pack)(const void *weights, const void *bias, const void *scale, void *packed);
    int (*run)(const void *input, const void *residual, const void *packed, void *output, void *workspace,
               const convc_pool *pool);
    const char *(*get_isa_name)();  // returns null if the CPU does not support the ISA
    size_t packed_bytes, workspace_bytes;
};

/// The candidates for one layer and one ISA. The last is the baseline.
struct TuningTask {
    const char *name, *isa_name;
    Layer layer;  // with every dynamic dimension bound
    int thread_count;
    int evicted_cache_kib;  // the size of the last-level cache for cold weights, and 0 for warm weights
    std::vector<CandidateKernel> candidates;
};

/// Defined in generated code.
std::vector<TuningTask> get_tuning_tasks();

}  // namespace convc
