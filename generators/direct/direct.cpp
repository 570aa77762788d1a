#include "generators/direct/direct.h"

namespace convc {

using namespace vars;
using Halide::Expr;
using Halide::Func;

Func define_windows(const Func &input, const AxisTiling &rows, const AxisTiling &columns) {
    Func windows("windows");
    windows(c, tx, ty, x, y, n) =
        input(c, x * columns.stride + tx * columns.dilation, y * rows.stride + ty * rows.dilation, n);
    return windows;
}

Reduction define_direct_convolution(const ReductionShape &shape, const Func &windows, const Func &weights,
                                    const Func &bias, const RowPredicate &has_row) {
    const auto &[arithmetic, rows, columns, channel_count, partial_sum_count, group] = shape;
    Halide::RDom r = shape.make_domain();
    const Expr channel = shape.get_channel(r), tap_x = r.z, tap_y = r.w;
    // b and a are the phases of a transposed layer. Each phase has some of the taps.
    if (columns.phases > 1) r.where(columns.has_tap<Expr>(tap_x, b));
    if (rows.phases > 1) r.where(rows.has_tap<Expr>(tap_y, a));
    if (has_row) r.where(has_row(y * rows.stride + tap_y * rows.dilation));

    Func convolved("accumulators"), sums("sums");
    convolved(p, k, g, x, y, n, b, a) = bias(k, group);
    convolved(p, k, g, x, y, n, b, a) += arithmetic.multiply(
        windows(g * channel_count + channel, tap_x, tap_y, x, y, n), weights(channel, k, group, tap_x, tap_y, b, a));
    sums(p, k, g, x, y, n, b, a) = convolved(p, k, g, x, y, n, b, a);
    return {convolved, {r}, windows, sums};
}

}  // namespace convc
