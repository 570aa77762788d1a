#include "generators/common/block_geometry.h"

namespace convc {
namespace {

bool maps_pixel_to_pixel(const Layer &layer, const Axis &axis) {
    const AxisGeometry geometry = layer.geometry(axis);
    return axis.kernel == 1 && axis.stride == 1 && axis.input != dynamic_size && geometry.output == axis.input &&
           geometry.pad_before == 0;
}

}  // namespace

Grid BlockGeometry::get_grid() const {
    // The blocks of a transposed layer start on an output of the first phase.
    const auto get_origin_offset = [&](const Axis &axis) {
        return layer.transposed ? layer.geometry(axis).pad_before % axis.stride : 0;
    };
    return {.images = images,
            .rows = rows.get_output_extent(tile_rows),
            .columns = columns.get_output_extent(tile_columns),
            .slices = get_slice_count(),
            .origin_offset_rows = get_origin_offset(layer.rows),
            .origin_offset_columns = get_origin_offset(layer.columns),
            .flattens_spatial_dims = false,
            .slices_outermost = false};
}

Layer flatten_spatial_dims(const Layer &layer) {
    const bool is_planar = layer.layout == Layout::nchw;
    const auto has_outer_pitch = [&](Tensor tensor) { return layer.pitch(tensor).size() > (is_planar ? 0 : 1); };
    if (layer.batch == dynamic_size || layer.batch == 0 || (is_planar && layer.batch > 1) ||
        !maps_pixel_to_pixel(layer, layer.rows) || !maps_pixel_to_pixel(layer, layer.columns) ||
        std::ranges::any_of(all_tensors, has_outer_pitch))
        return layer;
    // The row must obey the limits on a width and on 32-bit offsets in a row, with room for a partial block.
    const int64_t pixel_count = int64_t{layer.batch} * layer.rows.input * layer.columns.input;
    const int channel_count = is_planar ? 1 : std::max(layer.channels, layer.filters);
    if (pixel_count > max_extent || pixel_count * channel_count > max_count / 2) return layer;
    Layer flattened = layer;
    flattened.columns.input *= layer.batch * layer.rows.input;
    flattened.batch = flattened.rows.input = 1;
    return flattened;
}

bool has_contiguous_rows(const Layer &layer, Tensor tensor) {
    const int channel_count = tensor == Tensor::input ? layer.channels : layer.filters;
    return layer.layout == Layout::nhwc && layer.strides(tensor).column == channel_count;
}

}  // namespace convc
