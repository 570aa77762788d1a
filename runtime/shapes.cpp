#include "runtime/shapes.h"

namespace convc {
namespace {

bool is_valid_extent(int size) { return size >= 1 && size <= max_extent; }

/// Returns an output size of 0 if the input size or the output size is outside [1, max_extent].
AxisGeometry compute_checked_geometry(const Axis &axis, bool transposed) {
    const AxisGeometry geometry =
        is_valid_extent(axis.input) ? compute_axis_geometry(axis, transposed) : AxisGeometry{};
    return is_valid_extent(geometry.output) ? geometry : AxisGeometry{};
}

bool has_dynamic_stride(const TensorFormat &format) {
    const int64_t (&pitches)[3] = format.pitches.of_axis;
    return pitches[0] == dynamic_size || pitches[1] == dynamic_size || pitches[2] == dynamic_size;
}

/// Writes a tensor's four strides and its region. Returns false if elements would overlap or a limit is exceeded.
bool resolve_tensor_layout(Layout layout, const TensorFormat &format, const Extents &extents,
                           const int64_t (&dynamic_pitches)[3], int64_t *strides_out, StridedRegion &region) {
    Pitches pitches = format.pitches;
    for (int axis = 0; axis < 3; ++axis) {
        if (pitches.of_axis[axis] != dynamic_size) continue;
        if (dynamic_pitches[axis] < 1 || dynamic_pitches[axis] > max_span) return false;
        pitches.of_axis[axis] = dynamic_pitches[axis];
    }
    const Strides strides = compute_strides(layout, extents, pitches);
    if (compute_span(layout, extents, strides) == 0 || !is_within_limits(layout, extents, strides)) return false;
    strides_out[0] = strides.image;
    strides_out[1] = strides.row;
    strides_out[2] = strides.column;
    strides_out[3] = strides.channel;

    const MemoryOrder sizes = to_memory_order(layout, extents), ordered_strides = to_memory_order(layout, strides);
    int64_t span = format.element_bytes;
    for (int axis = 3; axis >= 0; --axis) {
        region.byte_strides[axis] = ordered_strides.of_axis[axis] * format.element_bytes;
        span += region.byte_strides[axis] * (sizes.of_axis[axis] - 1);
        region.byte_extents[axis] = span;
    }
    return true;
}

}  // namespace

bool is_static_shape(const LayerShape &layer) {
    return layer.batch != dynamic_size && layer.rows.input != dynamic_size && layer.columns.input != dynamic_size &&
           !has_dynamic_stride(layer.input) && !has_dynamic_stride(layer.residual) && !has_dynamic_stride(layer.output);
}

int compute_output_size(const LayerShape &layer, Axis axis, int input) {
    axis.input = input;
    return compute_checked_geometry(axis, layer.transposed).output;
}

bool resolve_call_shape(const LayerShape &layer, const DynamicSizes &sizes, const Grid &grid, CallShape &call) {
    const int batch = layer.batch == dynamic_size ? sizes.batch : layer.batch;
    Axis rows = layer.rows, columns = layer.columns;
    if (rows.input == dynamic_size) rows.input = sizes.height;
    if (columns.input == dynamic_size) columns.input = sizes.width;
    const AxisGeometry row_geometry = compute_checked_geometry(rows, layer.transposed),
                       column_geometry = compute_checked_geometry(columns, layer.transposed);
    if (!is_valid_extent(batch) || row_geometry.output == 0 || column_geometry.output == 0) return false;

    call.sizes[size_batch] = batch;
    call.sizes[size_input_height] = rows.input;
    call.sizes[size_input_width] = columns.input;
    call.sizes[size_output_height] = row_geometry.output;
    call.sizes[size_output_width] = column_geometry.output;
    call.sizes[size_pad_top] = row_geometry.pad_before;
    call.sizes[size_pad_left] = column_geometry.pad_before;

    const Extents input{batch, rows.input, columns.input, layer.channels};
    const Extents output{batch, row_geometry.output, column_geometry.output, layer.filters};
    if (!resolve_tensor_layout(layer.layout, layer.input, input, sizes.pitches[0], call.sizes + size_input_strides,
                               call.input) ||
        !resolve_tensor_layout(layer.layout, layer.residual, output, sizes.pitches[1],
                               call.sizes + size_residual_strides, call.residual) ||
        !resolve_tensor_layout(layer.layout, layer.output, output, sizes.pitches[2], call.sizes + size_output_strides,
                               call.output))
        return false;
    call.loops = make_block_loops(grid, batch, row_geometry.output, column_geometry.output);
    return true;
}

}  // namespace convc
