#include "schedules/common/kernel_config.h"

namespace convc {
namespace {

BlockGeometry make_geometry(const Problem &problem, const Plan &plan, const TileShape &tile) {
    const Layer layer = flatten_spatial_dims(problem.layer);
    const int group_filters = layer.group_filters();
    const bool spans_groups = plan.vector_dim != VectorDim::filters && layer.groups > 1 && plan.slice > group_filters;
    return {layer,
            {layer.rows, layer.transposed, tile.tile_rows, tile.tap_rows},
            {layer.columns, layer.transposed, tile.tile_columns, tile.tap_columns},
            plan.block_images,
            plan.block_rows,
            plan.block_columns,
            {spans_groups ? plan.slice / group_filters : 1, spans_groups ? group_filters : plan.slice,
             layer.group_channels()}};
}

int count_axis_tiles(const Layer &layer, const Axis &axis, const AxisTiling &tiling, int dynamic_extent) {
    if (axis.input == dynamic_size) return tiling.count_tiles(ceil_div(dynamic_extent, tiling.stride) * tiling.phases);
    const AxisGeometry geometry = layer.geometry(axis);
    return tiling.count_tiles(geometry.output + (layer.transposed ? geometry.pad_before % axis.stride : 0));
}

}  // namespace

KernelConfig::KernelConfig(const Problem &problem, const Plan &plan, const TileShape &tile)
    : problem(problem), plan(plan), geometry(make_geometry(problem, plan, tile)),
      arithmetic{layer, plan.dot, isa.byte_dot == ByteDot::signed_operands, isa.has_f16_conversion} {}

TileCounts KernelConfig::get_block_extents() const {
    if (has_flat_tiles()) return {1, 1, geometry.get_tile_count()};
    return {geometry.images, geometry.tile_rows, geometry.tile_columns};
}

TileCounts KernelConfig::count_output_tiles(int dynamic_extent) const {
    return {std::max(1, layer.batch), count_axis_tiles(layer, layer.rows, geometry.rows, dynamic_extent),
            count_axis_tiles(layer, layer.columns, geometry.columns, dynamic_extent)};
}

int KernelConfig::get_point_count() const {
    return geometry.rows.get_point_count() * geometry.columns.get_point_count() * geometry.get_phase_count();
}

}  // namespace convc
