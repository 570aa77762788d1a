// What an implementation hands to the code generator: scheduled Halide pipelines, with tags for the lowering passes.
//
// A stage is stored in registers or with MemoryType::Heap, which becomes a region of the caller's workspace.
#pragma once

#include <Halide.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "generators/common/intrinsics.h"

namespace convc {

/// Identifies a computed Func in the lowered code.
struct StageTag {
    explicit StageTag(const Halide::Func &func) : name(func.name()) {}
    std::string name;
};

/// Identifies the loop of a Func's update over a reduction variable, or the outer part of it after a split.
struct LoopTag {
    LoopTag(const Halide::Func &func, int update_index, const Halide::RVar &variable)
        : prefix(func.name() + ".s" + std::to_string(update_index + 1) + "."), suffix("." + variable.name()) {}
    bool matches(const std::string &loop_name) const {
        return loop_name.starts_with(prefix) && loop_name.ends_with(suffix);
    }
    std::string prefix, suffix;
};

/// Before each register tile, prefetches the next chunks of the part of a tensor that the next block accesses.
struct TensorPrefetch {
    StageTag register_tile;
    int chunk_count, chunks_per_tile, lines_per_chunk;
    int element_bytes;
    Halide::Expr first_chunk;  // of this call; the slices of one block share the work
    std::function<MemoryAccess(const Halide::Expr &chunk)> locate_chunk;
};

/// In each iteration of the loop, prefetches at a pointer that advances through the packed weights.
struct WeightPrefetch {
    LoopTag loop;
    Halide::Expr first_byte;
    int bytes_per_step, lines_per_step;
};

/// Gives each register tile and innermost loop a second version, without predicates, for the tensor's interior.
struct LoopVersioning {
    StageTag register_tile;
    /// The stage that holds the tile's sums, if they stay in registers until they are stored.
    std::optional<StageTag> register_sums;
};

/// Adds the register tile to totals in memory after at most `max_block_terms` of its `term_count` updates.
struct BlockedSummation {
    StageTag register_tile;
    int term_count, max_block_terms;
};

struct BlockPipeline {
    /// A float expression that calls the Funcs which store. Its value is not computed.
    Halide::Expr root;
    int64_t reserved_bytes = 0;  // at the start of the workspace, which the pipeline addresses itself
    std::optional<LoopVersioning> versioning = {};
    std::vector<TensorPrefetch> tensor_prefetches = {};
    std::optional<WeightPrefetch> weight_prefetch = {};
    std::optional<BlockedSummation> summation = {};
};

/// The checks run in order until one clears the fallback flag. If none does, `fallback` runs instead of `main`.
struct ComputePipelines {
    BlockPipeline main;
    std::vector<BlockPipeline> checks = {};
    std::optional<BlockPipeline> fallback = {};
};

using Loops = std::vector<Halide::VarOrRVar>;

inline Loops operator+(Loops inner, const Loops &outer) {
    inner.append_range(outer);
    return inner;
}

/// The extents of x, y and n that a call computes: those that reach the output, in whole register tiles.
struct ValidExtents {
    Halide::Expr columns, rows, images;
};

}  // namespace convc
