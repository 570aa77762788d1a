#include "generators/winograd/weight_norms.h"

#include <cmath>

#include "generators/common/intrinsics.h"
#include "generators/common/variables.h"
#include "generators/winograd/error_model.h"
#include "generators/winograd/matrices.h"
#include "generators/winograd/scan_axis.h"
#include "spec/check.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Expr;
using Halide::Func;
using Halide::RDom;

/// The model assumes that a cell's energy is evenly distributed. This factor on the error covers concentrated energy.
constexpr double concentration_factor = 1.3;
/// The absolute error from flushing subnormal products to zero, after the output transform has amplified it.
constexpr double underflow_error = 0x1p-108;
/// The error that the check misses because squares underflow, relative to the filter's largest weight.
constexpr double undetected_error = 0x1p-60;
/// Outside this range of the largest weight, a transformed weight could underflow or a product overflow.
constexpr double min_scale = 0x1p-90, max_scale = 0x1p50;
constexpr double always_exceeded = 1e30;

Expr square(const Expr &value) { return value * value; }

/// The squared error growth of a tap of the forward convolution.
Expr get_squared_growth(const AxisTiling &axis, const Expr &tap) {
    std::vector<Expr> growths;
    for (const double growth : get_winograd_matrices(axis.tile, axis.taps, false).tap_error_growth)
        growths.emplace_back(growth * growth);
    return select_by_index(tap / axis.tap_step % axis.taps, growths);
}

/// The inverse of AxisTiling::get_user_tap.
Expr get_forward_tap(const AxisTiling &axis, const Expr &user_tap) {
    return axis.is_flipped ? axis.kernel - 1 - user_tap * axis.tap_spacing / axis.phases : user_tap;
}

Expr get_bf16_bits(const Expr &value) { return Halide::reinterpret<uint32_t>(Halide::cast<float>(value)) >> 16; }

}  // namespace

WeightNorms define_weight_norms(const BlockGeometry &geometry, int partial_sum_count, const Func &weights,
                                const Func &bias) {
    const AxisTiling &rows = geometry.rows, &columns = geometry.columns;
    const int channel_count = geometry.layer.group_channels();
    const double phase_count = geometry.get_phase_count();
    const auto get_weight = [&](const Expr &channel, const Expr &column, const Expr &row) {
        return Halide::cast<double>(weights(channel, k, g, column, row));
    };
    const auto get_growth = [&](const Expr &column, const Expr &row) {
        return get_squared_growth(columns, get_forward_tap(columns, column)) *
               get_squared_growth(rows, get_forward_tap(rows, row));
    };
    const Expr zero(0.0);

    // If all channels carry the same signal, a partial sum grows with the prefix sum of the weights instead of their
    // root sum of squares. Equal weights then even repeat their rounding errors.
    const RDom channel(0, channel_count, "channel");
    Func scan("channel_scan");
    scan(k, g, tx, ty) = Halide::Tuple(std::vector(7, zero));
    {
        const auto &&state = scan(k, g, tx, ty);
        const Expr weight = get_weight(channel, tx, ty), prefix = state[2] + weight,
                   squares = state[3] + square(weight);
        scan(k, g, tx, ty) = {max(state[0], abs(weight)),
                              state[1] + abs(weight),
                              prefix,
                              squares,
                              state[4] + square(prefix) - squares,
                              state[5] + Halide::cast<double>(weight == state[6] && weight != zero),
                              weight};
    }
    const RDom tap({{0, columns.user_kernel}, {0, rows.user_kernel}}, "tap");
    const auto &&scanned = scan(k, g, tap.x, tap.y);
    const Expr repetition_factor = 1 + square(scanned[5]) / (4 * channel_count);
    Func statistics("filter_statistics");
    statistics(k, g) = {zero, zero, zero};
    statistics(k, g) = {max(statistics(k, g)[0], scanned[0]), statistics(k, g)[1] + scanned[1],
                        statistics(k, g)[2] + max(scanned[4], zero) * repetition_factor * get_growth(tap.x, tap.y)};

    const Expr scale = statistics(k, g)[0], is_zero = scale == zero;
    const Expr inverse_scale = 1 / select(is_zero, Expr(1.0), scale);
    // The fraction of the squared error bound that such an input uses up, whatever its magnitude.
    const double coherent_gain = 2 * std::pow(concentration_factor * unit_error / error_bound, 2) * phase_count *
                                 get_accumulation_length(geometry, partial_sum_count) / channel_count /
                                 terms_per_unit_variance;
    const Expr coherent_fraction =
        statistics(k, g)[2] * Expr(coherent_gain) / square(select(is_zero, Expr(1.0), statistics(k, g)[1]));

    Func allowances("allowances");
    const Expr allowance =
        (abs(Halide::cast<double>(bias(k, g))) - Expr(underflow_error / error_bound)) * inverse_scale -
        Expr(undetected_error / error_bound);
    allowances(k, g) = Halide::cast<float>(select(is_zero, zero, coherent_fraction >= 1 || scale > Expr(max_scale),
                                                  Expr(-always_exceeded),
                                                  clamp(allowance, Expr(-always_exceeded), Expr(always_exceeded))));

    // The error of a transposed layer is that of its worst phase, and its magnitude is at least the phases' mean.
    const ScanAxis row_scan(rows, 1), column_scan(columns, 1);
    const RDom class_tap({{0, column_scan.get_taps_per_class()}, {0, row_scan.get_taps_per_class()}}, "class_tap");
    const Expr column = sx + class_tap.x * column_scan.class_step, row = sy + class_tap.y * row_scan.class_step;
    const Expr weight = get_weight(c,
                                   select(columns.has_tap<Expr>(column, px) && rows.has_tap<Expr>(row, py),
                                          columns.get_user_tap<Expr>(column, px), -1),
                                   rows.get_user_tap<Expr>(row, py));
    Func phase_sums("phase_sums"), class_sums("class_sums"), norms("weight_norms");
    phase_sums(k, g, c, sx, sy, px, py) += Halide::Tuple(
        square(abs(weight) + Expr(min_scale)) * get_squared_growth(columns, column) * get_squared_growth(rows, row),
        abs(weight));
    const RDom phase({{0, columns.phases}, {0, rows.phases}}, "phase");
    const auto &&in_phase = phase_sums(k, g, c, sx, sy, phase.x, phase.y);
    class_sums(k, g, c, sx, sy) = {zero, zero};
    class_sums(k, g, c, sx, sy) = {max(class_sums(k, g, c, sx, sy)[0], in_phase[0]),
                                   class_sums(k, g, c, sx, sy)[1] + in_phase[1]};

    const double gain =
        std::pow(concentration_factor * get_accumulated_error(geometry, partial_sum_count) / error_bound, 2);
    const Expr error_gain =
        class_sums(k, g, c, sx, sy)[0] * square(inverse_scale) * Expr(gain) / max(1 - coherent_fraction, Expr(1e-6));
    const Expr magnitude = class_sums(k, g, c, sx, sy)[1] * inverse_scale / Expr(phase_count);
    const Expr rounded_up_gain = get_bf16_bits(clamp(error_gain, Expr(0x1p-120), Expr(always_exceeded))) + 1;
    norms(k, g, c, sx, sy) = select(is_zero, Expr(0U), rounded_up_gain << 16 | get_bf16_bits(magnitude));
    return {statistics, allowances, norms};
}

/// The lower 16 bits only increase the value.
Expr get_error_gain(const Expr &norm) { return Halide::reinterpret<float>(norm); }

Expr get_weight_magnitude(const Expr &norm) { return Halide::reinterpret<float>(norm << 16); }

}  // namespace convc
