// Which Winograd tiles are legal, and which the search offers.
#include "schedules/winograd/winograd.h"

#include <array>

#include "generators/winograd/error_model.h"
#include "generators/winograd/matrices.h"
#include "schedules/common/tiled_kernel.h"
#include "spec/buffer.h"
#include "spec/check.h"
#include "spec/layer_text.h"

namespace convc {
namespace {

/// The limits of the expected error on random data. Above the first, sparse activations would often fail the accuracy
/// check and take the fallback. Above the second, even random data would.
constexpr double max_offered_error = 0.075 * error_bound, max_legal_error = 0.23 * error_bound;

constexpr auto parameter_keys = std::to_array<ParameterKey>({{"tile", 2}, {"taps", 2}});

BlockGeometry make_tile_geometry(const Layer &layer, const Plan &plan) {
    const TileShape shape = get_tile_shape(plan);
    return {layer,
            {layer.rows, layer.transposed, shape.tile_rows, shape.tap_rows},
            {layer.columns, layer.transposed, shape.tile_columns, shape.tap_columns}};
}

/// (1, 1), and each (m, r) that saves at least a seventh of the multiplies along the axis.
std::vector<std::pair<int, int>> enumerate_axis_tiles(const Layer &layer, const Axis &axis) {
    std::vector<std::pair<int, int>> tiles{{1, 1}};
    const int output_count = layer.geometry(axis).output;
    for (int taps = 2; taps < max_winograd_points; ++taps)
        for (int tile = 2; tile + taps - 1 <= max_winograd_points; ++tile) {
            const AxisTiling tiling(axis, layer.transposed, tile, taps);
            // Fewer taps are better if they give no more segments.
            if (AxisTiling(axis, layer.transposed, tile, taps - 1).get_segment_count() == tiling.get_segment_count())
                continue;
            const double tiles_per_output = output_count == dynamic_size ? 1.0 / tile
                                                                         : 1.0 * tiling.count_tiles(output_count) /
                                                                               ceil_div(output_count, tiling.phases);
            if (tiling.get_multiply_count() * tiles_per_output <= 6.0 / 7 * axis.kernel) tiles.emplace_back(tile, taps);
        }
    return tiles;
}

bool is_too_small_to_check(const Layer &layer, const Axis &axis) {
    return axis.input != dynamic_size && layer.geometry(axis).output / AxisTiling(axis, layer.transposed).phases <
                                             get_min_checked_output_count(layer, axis);
}

std::vector<Plan> enumerate_variants(const Problem &problem) {
    const Layer &layer = problem.layer;
    std::vector<Plan> plans;
    if (!layer.is_quantized() &&
        (is_too_small_to_check(layer, layer.rows) || is_too_small_to_check(layer, layer.columns)))
        return plans;
    for (const auto [tile_rows, tap_rows] : enumerate_axis_tiles(layer, layer.rows))
        for (const auto [tile_columns, tap_columns] : enumerate_axis_tiles(layer, layer.columns))
            for (Plan plan : enumerate_microkernel_variants(winograd_algorithm, problem)) {
                plan.parameters = {tile_rows, tile_columns, tap_rows, tap_columns};
                if (layer.is_quantized() || get_expected_error(make_tile_geometry(layer, plan)) <= max_offered_error)
                    plans.push_back(plan);
            }
    return plans;
}

bool is_tiny(const Layer &layer) {
    const Extents output = layer.extents(Tensor::output);
    return std::min({output.batch, output.height, output.width}) != dynamic_size &&
           1.0 * output.batch * output.height * output.width * static_cast<double>(layer.weight_count()) < 1e5;
}

Rejection check_integer_tile(const BlockGeometry &geometry, const std::string &tile_text) {
    const AxisTiling &rows = geometry.rows, &columns = geometry.columns;
    if (std::max(rows.get_point_count(), columns.get_point_count()) > max_integer_points)
        return reject("{} exceeds the limit of {} points along an axis with weight_type=i8", tile_text,
                      max_integer_points);
    const double max_weight = 128 * get_winograd_matrices(rows.tile, rows.taps, true).get_max_tap_gain() *
                              get_winograd_matrices(columns.tile, columns.taps, true).get_max_tap_gain();
    if (max_weight > INT16_MAX)
        return reject("{} transforms the weights to {:.0f}, above the limit of {}", tile_text, max_weight, INT16_MAX);
    return {};
}

Rejection check_variant(const Layer &layer, const Plan &plan) {
    if (layer.accuracy == Accuracy::direct) return reject("accuracy=direct excludes winograd");
    if (!layer.is_quantized() && is_integer(layer.output_type))
        return reject("with float weights, output_type={} excludes winograd", to_string(layer.output_type));
    // Sums of 16-bit floats are often exact ties, which a transform's error would round the other way. That is within
    // the bound, but not worth the microsecond that a tiny layer gains.
    if (get_element_bytes(layer.output_type) == 2 && is_tiny(layer))
        return reject("with output_type={}, winograd needs at least 100000 multiplies", to_string(layer.output_type));

    const auto [tile_rows, tile_columns, tap_rows, tap_columns] = get_tile_shape(plan);
    const std::string tile_text = fmt::format("tile={}x{} taps={}x{}", tile_rows, tile_columns, tap_rows, tap_columns);
    for (const auto &[tile, taps] : {std::pair{tile_rows, tap_rows}, std::pair{tile_columns, tap_columns}})
        if ((tile == 1) != (taps == 1) || tile + taps - 1 > max_winograd_points)
            return reject("{}: along an axis, both must be 1, or both larger with a sum of at most {}", tile_text,
                          max_winograd_points + 1);
    if (tile_rows == 1 && tile_columns == 1) return reject("{} must transform at least one axis", tile_text);

    const BlockGeometry geometry = make_tile_geometry(layer, plan);
    if (layer.is_quantized()) return check_integer_tile(geometry, tile_text);
    if (const double error = get_expected_error(geometry); error > max_legal_error)
        return reject("{} has an estimated relative error of {:.1e}, above the limit of {:.1e}", tile_text, error,
                      max_legal_error);
    return {};
}

}  // namespace

int get_min_checked_output_count(const Layer &layer, const Axis &axis) {
    if (layer.border != Border::zero) return 1;
    const AxisTiling tiling(axis, layer.transposed);
    const AxisGeometry geometry = layer.geometry(axis);
    const int halo = (tiling.kernel - 1) * tiling.dilation;
    if (layer.transposed) {
        const int cropped_count =
            std::min(geometry.pad_before, geometry.pad_after - axis.output_padding) / tiling.phases;
        return 3 * std::max(halo - cropped_count, 0) + 1;
    }
    const int pad =
        geometry.pad_before == dynamic_size ? ceil_div(halo, 2) : std::max(geometry.pad_before, geometry.pad_after);
    return std::max(1, ceil_div(3 * pad, tiling.stride));
}

const Algorithm winograd_algorithm{"winograd",         "winograd",    parameter_keys,
                                   enumerate_variants, check_variant, make_winograd_kernel};

}  // namespace convc
