#include "generators/winograd/accuracy_check.h"

#include "generators/common/conversions.h"
#include "generators/common/variables.h"
#include "generators/winograd/weight_norms.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Expr;
using Halide::Func;
using Halide::RDom;

/// Larger energies could overflow in the check or in the transforms. Infinity and NaN have larger bits too.
constexpr int max_energy_exponent = 100;

/// The outputs along one axis that the check looks at, relative to the block and counting one phase.
struct CheckedRange {
    /// A partial block at the end of the tensor is scanned from before its start, so that it has enough valid outputs.
    Expr scan_start;
    /// Valid in all phases.
    Expr probe_start, probe_count;

    CheckedRange(const ScanAxis &scan, const BlockAxis &axis, int probe_extent) {
        const int phases = scan.tiling.phases;
        const Expr remaining = axis.output_size - axis.first_output;
        const Expr first_valid = (phases - 1 - axis.first_output) / phases;
        scan_start = clamp((remaining + phases - 1) / phases - scan.output_count, min(first_valid, 0), 0);
        const Expr first = max(scan_start, first_valid), end = min(scan_start + scan.output_count, remaining / phases);
        probe_count = clamp(end - first, 0, probe_extent);
        probe_start = first + max(end - first - probe_extent, 0) / 2;
    }
};

class CheckBuilder {
public:
    CheckBuilder(const AccuracyCheckShape &shape, const BlockTensors &tensors)
        : shape_(shape), is_fine_(shape.precision == CheckPrecision::fine),
          rows_(shape.geometry.rows, shape.geometry.tile_rows),
          columns_(shape.geometry.columns, shape.geometry.tile_columns),
          probe_extents_(get_probe_extents(rows_, columns_, shape.precision)),
          row_range_(rows_, tensors.rows, probe_extents_.first),
          column_range_(columns_, tensors.columns, probe_extents_.second) {}

    /// The sum of squares of each cell, and the largest for each channel and for the block.
    void define_energies(const Func &input) {
        Expr energy;
        for (int i = 0; i < rows_.cell_length; ++i) {
            const Expr value = input(c, u + get_column_offset(column_range_.scan_start),
                                     row_range_.scan_start * rows_.tiling.stride + rows_.get_input<Expr>(sy, y, i), n);
            // The fine check tells zeros, which cause no error, from values whose squares underflow.
            const Expr term = is_fine_ ? value * value + select(value == 0, 0.0F, 0x1p-120F) : value * value;
            energy = energy.defined() ? energy + term : term;
        }
        check_.column_energies(c, u, sy, y, n) = energy;
        Expr cell_energy;
        for (int i = 0; i < columns_.cell_length; ++i) {
            const auto [channel, column] = get_element(columns_.get_input<Expr>(sx, x, i));
            const Expr term = check_.column_energies(channel, column, sy, y, n);
            cell_energy = cell_energy.defined() ? cell_energy + term : term;
        }
        check_.cell_energies(c, sx, sy, x, y, n) = cell_energy;

        const RDom cell({{0, round_up(columns_.cell_count, shape_.row_vector_width)}, {0, rows_.cell_count}}, "cell");
        check_.max_energies(c, sx, sy, n) = 0;
        check_.max_energies(c, sx, sy, n) = max(check_.max_energies(c, sx, sy, n),
                                                get_magnitude_bits(check_.cell_energies(c, sx, sy, cell.x, cell.y, n)));
        const RDom r = make_channel_domain(shape_.channel_count);
        check_.block_energy(n) = 0;
        check_.block_energy(n) = max(check_.block_energy(n), check_.max_energies(r.x, r.y, r.z, n));
        check_.peak(n) = sqrt(Halide::reinterpret<float>(check_.block_energy(n)));
    }

    /// For each channel and class, the smallest sum of |x| that one tap meets over the probed outputs.
    void define_magnitudes(const Func &input) {
        const AxisTiling &rows = rows_.tiling, &columns = columns_.tiling;
        const RDom row(0, row_range_.probe_count, "probe_row");
        check_.column_magnitudes(c, u, ty, n) +=
            abs(input(c, u + get_column_offset(column_range_.probe_start),
                      (row_range_.probe_start + row) * rows.stride + ty * rows.dilation, n));

        // In a scan along rows, u counts elements, so that one vector holds the sums of several taps.
        const int columns_per_u = shape_.scans_rows ? 1 : columns.dilation;
        const RDom column(0, column_range_.probe_count, "probe_column");
        check_.tap_magnitudes(c, u, ty, n) +=
            check_.column_magnitudes(c, u * columns_per_u + get_column_offset(column), ty, n);

        // A class with fewer taps than the first repeats its first one.
        const auto get_tap = [](const ScanAxis &axis, const Expr &class_index, const Expr &index) {
            const Expr tap = class_index + index * axis.class_step;
            return clamp(select(tap < axis.tiling.kernel, tap, class_index), 0, axis.tiling.kernel - 1);
        };
        const RDom row_tap(0, rows_.get_taps_per_class(), "row_tap");
        check_.row_minimums(c, u, sy, n) = Halide::Float(32).max();
        check_.row_minimums(c, u, sy, n) =
            min(check_.row_minimums(c, u, sy, n), check_.tap_magnitudes(c, u, get_tap(rows_, sy, row_tap), n));

        const RDom column_tap(0, columns_.get_taps_per_class(), "column_tap");
        const auto [channel, element] =
            get_element(get_tap(columns_, sx, column_tap) * (columns.dilation / columns_per_u));
        check_.min_magnitudes(c, sx, sy, n) = Halide::Float(32).max();
        check_.min_magnitudes(c, sx, sy, n) =
            min(check_.min_magnitudes(c, sx, sy, n), check_.row_minimums(channel, element, sy, n));
    }

    void define_failures(const Func &norms, const Func &allowances) {
        const ChannelBlock &slice = shape_.geometry.slice;
        const RDom r = make_channel_domain(slice.channels);
        const Expr channel = min(k / slice.filters, slice.groups - 1) * slice.channels + r.x;
        const Expr norm = norms(k, r.x, r.y, r.z);
        const Expr max_energy = Halide::reinterpret<float>(check_.max_energies(channel, r.y, r.z, n));
        check_.filter_sums(k, n) +=
            Halide::Tuple(get_weight_magnitude(norm) * check_.min_magnitudes(channel, r.y, r.z, n),
                          is_fine_ ? max_energy : get_error_gain(norm) * max_energy);
        Expr variance = check_.filter_sums(k, n)[1], is_exact = Halide::cast<bool>(0);
        if (is_fine_) {
            const RDom cell({{0, columns_.cell_count}, {0, rows_.cell_count}}, "cell");
            check_.cell_variances(k, x, y, n) +=
                get_error_gain(norm) * check_.cell_energies(channel, r.y, r.z, x, y, n);
            check_.max_variances(k, n) = 0.0F;
            check_.max_variances(k, n) = max(check_.max_variances(k, n), check_.cell_variances(k, cell.x, cell.y, n));
            is_exact = check_.filter_sums(k, n)[1] == 0;
            variance = check_.max_variances(k, n);
        }
        const Expr error = sqrt(variance * (1.0F / static_cast<float>(rows_.cell_length * columns_.cell_length)));
        const Expr probe_count = max(row_range_.probe_count * column_range_.probe_count, 1);
        const Expr permitted = check_.filter_sums(k, n)[0] * (1.0F / Halide::cast<float>(probe_count)) + allowances(k);
        check_.filter_failures(k, n) = select(is_exact || !is_less(permitted, error), 0, 1);

        const RDom filter(0, shape_.filter_count, "filter");
        check_.failures(n) = Halide::cast<int>(check_.block_energy(n) >= (127 + max_energy_exponent) << 23);
        check_.failures(n) += check_.filter_failures(filter, n);
    }

    AccuracyCheck get_check() const { return check_; }

private:
    Expr get_column_offset(const Expr &output) const {
        return output * (columns_.tiling.stride * shape_.fused_channel_count);
    }

    /// The (c, u) of channel c in `column`.
    std::pair<Expr, Expr> get_element(const Expr &column) const {
        if (shape_.fused_channel_count == 1) return {c, column};
        return {0, column * shape_.fused_channel_count + c};
    }

    RDom make_channel_domain(int channel_count) const {
        return RDom({{0, channel_count}, {0, columns_.class_count}, {0, rows_.class_count}}, "channel");
    }

    const AccuracyCheckShape &shape_;
    bool is_fine_;
    ScanAxis rows_, columns_;
    std::pair<int, int> probe_extents_;
    CheckedRange row_range_, column_range_;
    AccuracyCheck check_{Func("column_energies"),   Func("cell_energies"),
                         Func("max_energies"),      Func("block_energy"),
                         Func("column_magnitudes"), Func("tap_magnitudes"),
                         Func("row_minimums"),      Func("min_magnitudes"),
                         Func("filter_sums"),       Func("filter_failures"),
                         Func("cell_variances"),    Func("max_variances"),
                         Func("failures"),          Func("peak")};
};

}  // namespace

std::pair<int, int> get_probe_extents(const ScanAxis &rows, const ScanAxis &columns, CheckPrecision precision) {
    if (precision == CheckPrecision::fine) return {rows.output_count, columns.output_count};
    constexpr int coarse_output_count = 16;
    const int column_count = std::min(columns.output_count, coarse_output_count);
    return {std::min(rows.output_count, ceil_div(coarse_output_count, column_count)), column_count};
}

AccuracyCheck define_accuracy_check(const AccuracyCheckShape &shape, const BlockTensors &tensors, const Func &input,
                                    const Func &norms, const Func &allowances) {
    CheckBuilder builder(shape, tensors);
    builder.define_energies(input);
    builder.define_magnitudes(input);
    builder.define_failures(norms, allowances);
    return builder.get_check();
}

}  // namespace convc
