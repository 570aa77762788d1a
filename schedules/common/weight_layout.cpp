#include "schedules/common/weight_layout.h"

#include <Halide.h>

#include <array>

namespace convc {
namespace {

using Halide::Expr;

AxisTiling get_stored_axis(const AxisTiling &axis) {
    if (axis.is_transformed() || int64_t{axis.phases} * axis.kernel <= 2 * axis.user_kernel) return axis;
    return {Axis{.kernel = axis.user_kernel}, false};
}

int count_points(const AxisTiling &axis) { return axis.get_point_count() * axis.phases; }

}  // namespace

WeightLayout::WeightLayout(const KernelConfig &config, const Microkernel &microkernel, int extra_value_count)
    : padded{microkernel.get_packed_group_count(),
             round_up(config.layer.group_filters(), config.geometry.slice.filters),
             microkernel.get_packed_channel_count()},
      rows(get_stored_axis(config.geometry.rows)), columns(get_stored_axis(microkernel.get_reduction_columns())),
      offset_count(config.arithmetic.get_operand_zero_point() != 0 ? config.geometry.get_phase_count() : 1),
      value_count(1 + (config.layer.is_quantized() ? offset_count : extra_value_count)), config_(config),
      panel_(microkernel.panel), interleaved_group_count_(microkernel.get_interleaved_group_count()) {}

int64_t WeightLayout::get_value_row_size() const {
    constexpr int line_floats = cache_line_bytes / 4;
    return (int64_t{padded.groups} * padded.filters + line_floats - 1) / line_floats * line_floats;
}

int64_t WeightLayout::get_weights_size() const {
    const int64_t per_tap =
        saturating_multiply(int64_t{padded.groups} * padded.filters, padded.channels / config_.plan.dot);
    return saturating_multiply(per_tap,
                               saturating_multiply(int64_t{count_points(rows)} * rows.get_segment_count(),
                                                   int64_t{count_points(columns)} * columns.get_segment_count()));
}

Expr WeightLayout::locate_value(const Expr &row, const Expr &filter, const Expr &group) const {
    const int lanes = interleaved_group_count_;
    return (group / lanes * padded.filters + filter) * lanes + group % lanes +
           row * static_cast<int>(get_value_row_size()) + static_cast<int>(config_.packed_offset);
}

Expr WeightLayout::locate_weight(const std::vector<Expr> &coordinates) const {
    const Expr &channel = coordinates[0], &filter = coordinates[1], &group = coordinates[2];
    const std::array<std::pair<Expr, int>, 10> digits{{{group / interleaved_group_count_, 0},
                                                       {filter / panel_.filters, padded.filters / panel_.filters},
                                                       {coordinates[6], count_points(rows)},
                                                       {coordinates[5], count_points(columns)},
                                                       {coordinates[4], rows.get_segment_count()},
                                                       {coordinates[3], columns.get_segment_count()},
                                                       {channel / panel_.channels, padded.channels / panel_.channels},
                                                       {filter % panel_.filters, panel_.filters},
                                                       {channel % panel_.channels, panel_.channels},
                                                       {group % interleaved_group_count_, interleaved_group_count_}}};
    Expr index = 0;
    for (const auto &[digit, base] : digits) index = index * base + digit;
    return index + static_cast<int>(config_.packed_offset + get_values_size()) * config_.plan.dot;
}

}  // namespace convc
