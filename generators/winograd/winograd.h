// Winograd convolution, in three stages:
//
//     input transform     V = B_rows d B_columns^T      for each tile d of the input, and each channel and segment
//     GEMM                M = sum of V * U              for each point, over channels and segments
//     output transform    y = A_rows M A_columns^T      for each tile and filter
//
// U = G_rows w G_columns^T is computed when the weights are packed. Each transform is separable and is two Funcs, so
// that a schedule can store the input between its halves. An axis with F(1, 1) passes through unchanged.
#pragma once

#include "generators/common/reduction.h"
#include "generators/winograd/matrices.h"

namespace convc {

/// The two halves of a separable transform.
struct SeparableTransform {
    Halide::Func along_rows, result;
};

class Winograd {
public:
    /// If `shares_row_segments`, a row segment that equals the first segment of a later tile is transformed only once.
    explicit Winograd(ReductionShape shape, bool shares_row_segments = false);

    /// From the padded input(c, u, y, n) to (c, u, a, sy, y, n), and from that to V(c, sx, sy, x, y, n, b, a).
    Halide::Func transform_input_rows(const Halide::Func &input) const;
    Halide::Func transform_input_columns(const Halide::Func &transformed_rows) const;

    /// From segments(k, g, c, tx, ty, sx, sy, px, py) to U, which has the points b and a in place of the taps.
    SeparableTransform transform_weights(const Halide::Func &segments) const;

    /// `transformed_weights` is U(c, k, g, sx, sy, b, a), where b and a count the points of all phases.
    Reduction multiply(const Halide::Func &transformed_input, const Halide::Func &transformed_weights) const;

    /// From M and bias(k, g) to the outputs (p, k, g, x, ox, y, oy, n).
    SeparableTransform transform_output(const Halide::Func &sums, const Halide::Func &bias) const;

private:
    ReductionShape shape_;
    const WinogradMatrices &row_matrices_, &column_matrices_;
    bool shares_row_segments_;
};

}  // namespace convc
