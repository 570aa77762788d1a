// Direct convolution: every weight times every input in its window.
#pragma once

#include <functional>

#include "generators/common/reduction.h"

namespace convc {

/// From the padded input(c, x, y, n) to windows(c, tx, ty, x, y, n), the input under each tap of each output.
Halide::Func define_windows(const Halide::Func &input, const AxisTiling &rows, const AxisTiling &columns);

/// Returns false for an input row that holds only zero padding.
using RowPredicate = std::function<Halide::Expr(const Halide::Expr &row)>;

/// `weights` is (c, k, g, tx, ty, px, py), and `bias` is (k, g). The sum omits the rows that `has_row` rejects.
Reduction define_direct_convolution(const ReductionShape &shape, const Halide::Func &windows,
                                    const Halide::Func &weights, const Halide::Func &bias,
                                    const RowPredicate &has_row = nullptr);

}  // namespace convc
