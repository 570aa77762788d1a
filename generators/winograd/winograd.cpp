#include "generators/winograd/winograd.h"

#include <bit>

#include "generators/common/intrinsics.h"
#include "generators/winograd/transforms.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Expr;
using Halide::Func;

/// Restricts `r` to the segments that contribute at `point`.
void skip_empty_segments(Halide::RDom &r, const AxisTiling &axis, const Expr &segment, const Expr &point) {
    const int point_count = axis.get_point_count();
    if (!axis.is_transformed()) {
        if (axis.phases > 1) r.where(axis.has_tap(segment, point));
    } else if (axis.get_full_segment_count() < axis.get_segment_count()) {
        const Expr is_at_infinity = point % point_count == point_count - 1;
        r.where(segment < select(is_at_infinity, axis.get_full_segment_count(), axis.get_segment_count()));
    }
}

/// Output `index` of a tile along one axis, from the sums at the points of its phase.
Expr transform_output_axis(const AxisTiling &axis, const WinogradMatrices &matrices, const Expr &index,
                           const std::function<Expr(Expr)> &get_sum) {
    const Expr first_point = index / axis.tile * axis.get_point_count();
    return select_by_index(index % axis.tile,
                           transform_sums(matrices, [&](int point) { return get_sum(first_point + point); }));
}

/// `product / divisor`, for a wrapped product. The divisor's odd factor has an inverse modulo 2^32.
Expr divide_exactly(const Expr &product, uint32_t divisor) {
    const int shift = std::countr_zero(divisor);
    uint32_t inverse = 1;
    while (inverse * (divisor >> shift) != 1) inverse *= 2 - inverse * (divisor >> shift);  // Newton's iteration
    return Halide::reinterpret<int>(add_barrier(product) * Expr(inverse)) >> shift;
}

}  // namespace

Winograd::Winograd(ReductionShape shape, bool shares_row_segments)
    : shape_(std::move(shape)),
      row_matrices_(get_winograd_matrices(shape_.rows.tile, shape_.rows.taps, shape_.arithmetic.layer.is_quantized())),
      column_matrices_(
          get_winograd_matrices(shape_.columns.tile, shape_.columns.taps, shape_.arithmetic.layer.is_quantized())),
      shares_row_segments_(shares_row_segments) {}

Func Winograd::transform_input_rows(const Func &input) const {
    const AxisTiling &rows = shape_.rows;
    const auto get_input = [&](int i) {
        return input(c, u, rows.get_first_input<Expr>(y, sy) + i * rows.get_input_step(), n);
    };
    Func transformed("input_transform_rows");
    transformed(c, u, a, sy, y, n) = select_by_index(a, transform_inputs(row_matrices_, get_input));
    return transformed;
}

Func Winograd::transform_input_columns(const Func &transformed_rows) const {
    const AxisTiling &rows = shape_.rows, &columns = shape_.columns;
    const Expr segment = shares_row_segments_ ? sy % rows.tap_step : sy;
    const Expr tile_row = shares_row_segments_ ? y + sy / rows.tap_step * (rows.taps / rows.tile) : y;
    const auto get_input = [&](int i) {
        return transformed_rows(c, columns.get_first_input<Expr>(x, sx) + i * columns.get_input_step(), a, segment,
                                tile_row, n);
    };
    Func transformed("input_transform");
    transformed(c, sx, sy, x, y, n, b, a) = select_by_index(b, transform_inputs(column_matrices_, get_input));
    return transformed;
}

SeparableTransform Winograd::transform_weights(const Func &segments) const {
    Func along_rows("weight_transform_rows"), transformed("weight_transform");
    along_rows(k, g, c, tx, a, sx, sy, px, py) = select_by_index(
        a, transform_taps(row_matrices_, [&](int i) { return segments(k, g, c, tx, i, sx, sy, px, py); }));
    transformed(k, g, c, b, a, sx, sy, px, py) = select_by_index(
        b, transform_taps(column_matrices_, [&](int i) { return along_rows(k, g, c, i, a, sx, sy, px, py); }));
    return {along_rows, transformed};
}

Reduction Winograd::multiply(const Func &transformed_input, const Func &transformed_weights) const {
    const auto &[arithmetic, rows, columns, channel_count, partial_sum_count, group] = shape_;
    Halide::RDom r = shape_.make_domain();
    const Expr channel = shape_.get_channel(r), segment_x = r.z, segment_y = r.w;
    skip_empty_segments(r, columns, segment_x, b);
    skip_empty_segments(r, rows, segment_y, a);

    // All phases of a transposed layer share the transformed input.
    Func operands("phase_operands"), products("accumulators"), sums("sums");
    operands(c, sx, sy, x, y, n, b, a) =
        transformed_input(c, sx, sy, x, y, n, b % columns.get_point_count(), a % rows.get_point_count());
    const Expr operand = operands(g * channel_count + channel, segment_x, segment_y, x, y, n, b, a);
    products(p, k, g, x, y, n, b, a) = arithmetic.get_zero_accumulator();
    products(p, k, g, x, y, n, b, a) +=
        arithmetic.multiply(operand, transformed_weights(channel, k, group, segment_x, segment_y, b, a));
    sums(p, k, g, x, y, n, b, a) = products(p, k, g, x, y, n, b, a);
    return {products, {r}, operands, sums};
}

SeparableTransform Winograd::transform_output(const Func &sums, const Func &bias) const {
    const bool is_integer = sums.type().is_int();
    Func along_rows("output_transform_rows"), outputs("output_transform");
    along_rows(p, k, g, x, b, y, oy, n) = transform_output_axis(shape_.rows, row_matrices_, oy, [&](const Expr &point) {
        const Expr sum = sums(p, k, g, x, y, n, b, point);
        return is_integer ? Halide::reinterpret<uint32_t>(sum) : sum;  // Transformed integers may wrap.
    });
    const Expr output = transform_output_axis(shape_.columns, column_matrices_, ox, [&](const Expr &point) {
        return along_rows(p, k, g, x, point, y, oy, n);
    });
    outputs(p, k, g, x, ox, y, oy, n) = is_integer
                                            ? divide_exactly(output, row_matrices_.scale * column_matrices_.scale)
                                            : output + bias(k, shape_.weight_group);
    return {along_rows, outputs};
}

}  // namespace convc
