// The Funcs and expressions that pass between TiledKernel, OutputStore and its alternatives.
#pragma once

#include "schedules/common/tiled_stages.h"
#include "schedules/input/input_packing.h"

namespace convc {

struct StoreOperands {
    const BlockTensors &tensors;
    const ValidExtents &valid_extents;
    const InputPacking &input_packing;
    const ConvolutionStages &stages;
    /// The bits (k, g, row) of WeightLayout's per-filter values.
    Halide::Func filter_values;
    int offset_count;
};

struct StoredOutput {
    Halide::Expr root;
    /// The loop over the passes of the epilogue.
    Halide::LoopLevel sums_level;
};

/// The output that the variables (k, x, ox, y, oy, n) stand for, if k counts filters and x counts tiles.
struct StoreElement {
    /// The channel counts over the layer's groups.
    Coordinates coordinates;
    /// False for a column of a shifted last tile that an earlier tile or another block stores.
    Halide::Expr is_owned;
    /// From a filter of the slice, a tile column and ox to the sum with its bias and scale.
    std::function<Halide::Expr(const Halide::Expr &, const Halide::Expr &, const Halide::Expr &)> get_total;
};

/// Applies the epilogue to `total` and stores the result. `locate` gives the element of the output or the residual.
Halide::Expr store_with_epilogue(const Arithmetic &arithmetic, const Halide::Expr &total,
                                 const std::function<MemoryAccess(Tensor)> &locate, const Halide::Expr &dependency = 0);

}  // namespace convc
