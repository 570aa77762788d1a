// The norms of the weights that the accuracy check needs. They are computed when the weights are packed.
//
// Each filter is divided by its largest weight, so that the check's arithmetic neither overflows nor underflows.
#pragma once

#include <Halide.h>

#include "generators/common/block_geometry.h"

namespace convc {

struct WeightNorms {
    /// (k, g): the filter's largest magnitude, its sum of magnitudes, and its coherent sum of squares.
    Halide::Func filter_statistics;
    /// (k, g): what the bias adds to the permitted error, minus what underflow can lose. It may be negative.
    Halide::Func allowances;
    /// (k, g, c, sx, sy) for the polyphase class (sx, sy): two bf16 values, which the functions below extract.
    Halide::Func norms;
};

/// `weights` is (c, k, g, tx, ty), and `bias` is (k, g).
WeightNorms define_weight_norms(const BlockGeometry &geometry, int partial_sum_count, const Halide::Func &weights,
                                const Halide::Func &bias);

/// An upper bound of the squared error per unit of input energy, in units of the error bound.
Halide::Expr get_error_gain(const Halide::Expr &norm);
/// A lower bound of the sum of |weight| over the class, for one phase.
Halide::Expr get_weight_magnitude(const Halide::Expr &norm);

}  // namespace convc
