// The Funcs that pass between TiledKernel and an algorithm.
#pragma once

#include "generators/common/block_tensors.h"
#include "generators/common/reduction.h"
#include "schedules/common/pipeline.h"

namespace convc {

struct ConvolutionOperands {
    const BlockTensors &tensors;
    const ValidExtents &valid_extents;
    ReductionShape shape;
    Halide::Func weights;       // (c, k, g, sx, sy, b, a)
    Halide::Func bias;          // (k, g); 0 where the output store adds the bias itself
    Halide::Func extra_values;  // (k, g, index)
};

struct ConvolutionStages {
    Reduction reduction;
    /// (p, k, g, x, ox, y, oy, n), where ox and oy count a tile's outputs in all phases.
    Halide::Func outputs;
    /// If it is defined, a stage (p, k, g, x, b, y, oy, n) between the two, which is kept in registers.
    Halide::Func intermediate = {};
    /// Calls the algorithm's other Funcs that store.
    Halide::Expr dependency = 0;
};

/// ConvolutionStages::outputs for an algorithm without an output transform.
inline Halide::Func define_untransformed_outputs(const Halide::Func &sums) {
    using namespace vars;
    Halide::Func outputs("outputs");
    outputs(p, k, g, x, ox, y, oy, n) = sums(p, k, g, x, y, n, ox, oy);
    return outputs;
}

struct WeightStages {
    /// (k, g, c, b, a, sx, sy, px, py), as doubles.
    Halide::Func weights;
    /// Funcs of `k`, `g` and `c` that are computed for each vector of `weights`.
    std::vector<Halide::Func> intermediates = {};
    /// (k, g, index).
    Halide::Func extra_values = {};
    /// Schedules the algorithm's other Funcs, given the loops over a panel of weights and over a filter's values.
    std::function<void(const Halide::LoopLevel &panel, const Halide::Func &values)> schedule = nullptr;
};

}  // namespace convc
