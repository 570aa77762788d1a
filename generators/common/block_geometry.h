// The part of a layer's output that one call of a kernel computes. It holds no processor and no loop order.
#pragma once

#include "generators/common/axis_tiling.h"
#include "runtime/kernel.h"

namespace convc {

/// Extents along the groups, the output channels of a group and the input channels of a group.
struct ChannelBlock {
    int groups = 1, filters = 1, channels = 1;
};

struct BlockGeometry {
    Layer layer;
    AxisTiling rows, columns;
    int images = 1, tile_rows = 1, tile_columns = 1;
    /// The channels of one call.
    ChannelBlock slice = {};

    bool is_transformed() const { return rows.is_transformed() || columns.is_transformed(); }
    int get_tile_count() const { return images * tile_rows * tile_columns; }
    int get_phase_count() const { return rows.phases * columns.phases; }
    int get_slices_per_group() const { return ceil_div(layer.group_filters(), slice.filters); }
    int get_slice_count() const { return ceil_div(layer.groups, slice.groups) * get_slices_per_group(); }
    Grid get_grid() const;
};

/// Returns a 1x1 layer whose pixels are evenly spaced as a single row of pixels, which is a matrix product. Any other
/// layer is returned unchanged.
Layer flatten_spatial_dims(const Layer &layer);

/// Whether each row of the tensor holds its pixels' channels without stride padding.
bool has_contiguous_rows(const Layer &layer, Tensor tensor);

}  // namespace convc
