#include "codegen/lowering.h"

#include "codegen/passes/blocked_summation.h"
#include "codegen/passes/index_canonicalization.h"
#include "codegen/passes/intrinsic_lowering.h"
#include "codegen/passes/loop_versioning.h"
#include "codegen/passes/predicated_access.h"
#include "codegen/passes/prefetching.h"
#include "codegen/passes/scaffolding.h"
#include "codegen/passes/shuffles.h"
#include "codegen/passes/size_hoisting.h"
#include "codegen/passes/workspace_allocation.h"

namespace convc {
namespace {

using namespace Halide;
using namespace Halide::Internal;

WorkspaceAllocation lower_pipeline(const BlockPipeline &pipeline, const LoweringContext &context) {
    Pipeline halide_pipeline = make_halide_pipeline(pipeline);
    const Module module = halide_pipeline.compile_to_module(context.arguments, context.function_name, context.target,
                                                            LinkageType::External);
    Stmt body = remove_root_stage(module.functions().back().body, StageTag(halide_pipeline.outputs().front()));
    body = shuffle_in_registers(canonicalize_indices(abort_on_assertions(body)), context.isa.vector_width);
    if (pipeline.versioning) body = version_loops(body, *pipeline.versioning);
    if (pipeline.weight_prefetch) body = insert_weight_prefetch(body, *pipeline.weight_prefetch);
    for (const TensorPrefetch &prefetch : pipeline.tensor_prefetches) body = insert_tensor_prefetch(body, prefetch);
    if (pipeline.summation) body = accumulate_in_blocks(body, *pipeline.summation);
    return allocate_in_workspace(lower_intrinsics_for_isa(body, context.isa), pipeline.reserved_bytes);
}

}  // namespace

Pipeline make_halide_pipeline(const BlockPipeline &pipeline) {
    Func root("pipeline_root");
    root() = pipeline.root;
    return root;
}

StandaloneFunction lower_pipelines(const ComputePipelines &pipelines, const LoweringContext &context) {
    int64_t workspace_bytes = 0;
    const auto lower = [&](const BlockPipeline &pipeline) {
        const WorkspaceAllocation allocation = lower_pipeline(pipeline, context);
        workspace_bytes = std::max(workspace_bytes, allocation.bytes);
        return allocation.body;
    };
    const Expr flag = make_unpredicated_load(Int(32), fallback_flag_name, 0);
    std::vector<Stmt> statements{make_unpredicated_store(fallback_flag_name, pipelines.checks.empty() ? 0 : 1, 0)};
    for (const BlockPipeline &check : pipelines.checks) statements.push_back(IfThenElse::make(flag != 0, lower(check)));
    statements.push_back(lower(pipelines.main));
    if (pipelines.fallback)
        statements.back() = IfThenElse::make(flag == 0, statements.back(), lower(*pipelines.fallback));
    // A failed assertion is Halide's only way to return a value other than 0.
    statements.push_back(AssertStmt::make(flag == 0, 1));

    const Stmt body =
        Allocate::make(fallback_flag_name, Int(32), MemoryType::Stack, {1}, const_true(), Block::make(statements));
    return {LoweredFunc(context.function_name, context.arguments, hoist_size_loads(body), LinkageType::External),
            workspace_bytes};
}

}  // namespace convc
