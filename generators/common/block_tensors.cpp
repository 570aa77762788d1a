#include "generators/common/block_tensors.h"

#include <algorithm>

#include "generators/common/conversions.h"
#include "generators/common/variables.h"
#include "spec/layer_text.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Expr;
using Halide::Func;

Expr load_size(int index) { return load_speculatively(Halide::Int(64), {"sizes", index}); }

Expr get_size(int static_size, Size index) {
    return static_size == dynamic_size ? Halide::cast<int>(load_size(index)) : Expr(static_size);
}

/// Maps an index outside [0, size) to the one that the border repeats.
Expr apply_border(Border border, const Expr &index, const Expr &size) {
    const auto mirror = [&](const Expr &period, const Expr &index_sum) {
        return Halide::min(index % period, index_sum - index % period);
    };
    switch (border) {
    case Border::zero: return index;
    case Border::replicate: return Halide::clamp(index, 0, size - 1);
    case Border::circular: return index % size;
    case Border::reflect: return mirror(Halide::max(2 * size - 2, 1), 2 * size - 2);
    case Border::symmetric: return mirror(2 * size, 2 * size - 1);
    }
    return index;
}

Expr is_in_range(const Expr &index, const Expr &end) { return 0 <= index && index < end; }

/// The elements from the pixel `origin` to `end`. Saturation beyond any block lets the simplifier add offsets to it.
Expr count_row_elements(const Expr &end, const Expr &origin, int elements_per_pixel) {
    if (Halide::Internal::is_const(origin)) return (end - origin) * elements_per_pixel;
    return Halide::min(end - origin, (1 << 30) / elements_per_pixel) * elements_per_pixel;
}

/// Tells the simplifier the range and the alignment of a block's origin, which removes most boundary checks.
Expr constrain_origin(const Expr &origin, int extent, int offset, int size) {
    if (size == dynamic_size) return Halide::max(origin, -offset);
    return Halide::clamp((origin + offset) / extent, 0, ceil_div(size + offset, extent) - 1) * extent - offset;
}

struct AxisSizeIndices {
    Size input, output, pad;
};

BlockAxis make_block_axis(const Layer &layer, const Axis &axis, const AxisTiling &tiling, const Expr &first_output,
                          const AxisSizeIndices &indices) {
    const AxisGeometry geometry = layer.geometry(axis);
    const Expr input = get_size(axis.input, indices.input), output = get_size(geometry.output, indices.output);
    const Expr pad = get_size(geometry.pad_before, indices.pad);
    const int halo = (tiling.kernel - 1) * tiling.dilation;
    const auto get_window_start = [&](const Expr &index) {
        return layer.transposed ? (index + pad) / tiling.phases - halo : index * tiling.stride - pad;
    };
    const Expr window_end = get_window_start(output - 1) + halo + 1;
    return {input, output, get_window_start(first_output), first_output, window_end, Halide::min(input, window_end)};
}

}  // namespace

Expr BlockAxis::count_valid_outputs(int extent) const { return Halide::clamp(output_size - first_output, 1, extent); }

Expr BlockAxis::has_input(const Expr &index) const { return is_in_range(first_input + index, input_end); }

BlockTensors::BlockTensors(const BlockGeometry &geometry, const Arithmetic &arithmetic, const BlockOrigin &origin)
    : geometry_(geometry), layer_(geometry.layer), arithmetic_(arithmetic) {
    const Grid grid = geometry.get_grid();
    const Extents output = layer_.extents(Tensor::output);
    rows = make_block_axis(layer_, layer_.rows, geometry.rows,
                           constrain_origin(origin.row, grid.rows, grid.origin_offset_rows, output.height),
                           {size_input_height, size_output_height, size_pad_top});
    columns = make_block_axis(layer_, layer_.columns, geometry.columns,
                              constrain_origin(origin.column, grid.columns, grid.origin_offset_columns, output.width),
                              {size_input_width, size_output_width, size_pad_left});
    batch_ = get_size(layer_.batch, size_batch);
    first_image_ = constrain_origin(origin.image, grid.images, 0, layer_.batch);
    valid_image_count = Halide::clamp(batch_ - first_image_, 1, grid.images);

    slice = Halide::clamp(origin.slice, 0, geometry.get_slice_count() - 1);
    first_group = slice / geometry.get_slices_per_group() * geometry.slice.groups;
    first_filter = slice % geometry.get_slices_per_group() * geometry.slice.filters;
}

Expr BlockTensors::get_first_output_channel() const { return first_group * layer_.group_filters() + first_filter; }

Func BlockTensors::define_input(OmittedChecks omitted) const {
    Func input("padded_input");
    input(c, u, y, n) =
        arithmetic_.load_operand(locate_input({first_group * layer_.group_channels() + c, u, y, n}, omitted));
    return input;
}

Func BlockTensors::define_input_rows(RowVectors vectors) const {
    const int fused_count = vectors.fuses_channels ? layer_.channels : 1;
    // NCHW planes are interleaved while they are loaded; NHWC rows already are.
    const int plane_count = layer_.layout == Layout::nchw ? fused_count : 1, per_pixel = fused_count / plane_count;
    const Expr channel = vectors.fuses_channels ? 0 : first_group * layer_.group_channels() + c;
    const Expr origin = get_row_origin(Tensor::input, columns.first_input, per_pixel);
    const Coordinates absolute{channel + u % plane_count, (columns.first_input - origin) * per_pixel + u / plane_count,
                               get_input_row(y), first_image_ + n};
    MemoryAccess access = locate(Tensor::input, absolute, per_pixel > 1, origin);
    access.uniform_predicate =
        access.uniform_predicate && channel < layer_.channels && has_input(rows, geometry_.rows, y);
    access.lane_predicate = is_in_range(absolute.column, count_row_elements(columns.input_end, origin, per_pixel));

    Expr value = arithmetic_.load_operand(access);
    if (vectors.applies_border && layer_.border != Border::zero) {
        const MemoryAccess gather = locate_input({channel + u % fused_count, u / fused_count, y, n});
        value = select_fast_path(access.lane_predicate, value, arithmetic_.load_operand(gather));
    }
    Func input("padded_input_rows");
    input(c, u, y, n) = value;
    return input;
}

Expr BlockTensors::load_input(const Coordinates &element, const Expr &lane_predicate) const {
    MemoryAccess access = locate_input(element);
    access.lane_predicate = access.lane_predicate && lane_predicate;
    return arithmetic_.load_operand(access);
}

Expr BlockTensors::load_unpadded_input(const Coordinates &element, const Expr &lane_offset) const {
    MemoryAccess access =
        locate(Tensor::input, {element.channel, element.column, element.row, first_image_ + element.image});
    access.index += lane_offset;
    if (layer_.layout == Layout::nchw)
        access.lane_predicate = lane_offset < columns.input_size - element.column;
    else if (has_contiguous_rows(layer_, Tensor::input))
        access.lane_predicate = lane_offset < (columns.input_size - element.column) * layer_.channels - element.channel;
    else
        access.lane_predicate = lane_offset < layer_.channels - element.channel;
    return load_as_float(layer_.input_type, access, arithmetic_.has_f16_conversion);
}

MemoryAccess BlockTensors::locate_input(const Coordinates &element, OmittedChecks omitted) const {
    const Expr column = columns.first_input + element.column;
    MemoryAccess access = locate(
        Tensor::input, {element.channel,
                        omitted.columns_and_channels ? column : apply_border(layer_.border, column, columns.input_size),
                        get_input_row(element.row), first_image_ + element.image});
    if (!omitted.rows)
        access.uniform_predicate = access.uniform_predicate && has_input(rows, geometry_.rows, element.row);
    if (omitted.columns_and_channels) return access;
    access.uniform_predicate = access.uniform_predicate && has_input(columns, geometry_.columns, element.column);
    access.lane_predicate = element.channel < layer_.channels;
    return access;
}

MemoryAccess BlockTensors::locate_output(Tensor tensor, const Coordinates &element) const {
    const Coordinates absolute{element.channel, columns.first_output + element.column, rows.first_output + element.row,
                               first_image_ + element.image};
    MemoryAccess access = locate(tensor, absolute);
    access.uniform_predicate = access.uniform_predicate && is_in_range(absolute.row, rows.output_size) &&
                               is_in_range(absolute.column, columns.output_size);
    access.lane_predicate = has_output_channel(element.channel);
    return access;
}

MemoryAccess BlockTensors::locate_output_in_row(Tensor tensor, const Coordinates &element,
                                                int channels_per_pixel) const {
    const Expr origin = get_row_origin(tensor, columns.first_output, channels_per_pixel);
    Coordinates absolute{element.channel, (columns.first_output - origin) * channels_per_pixel + element.column,
                         rows.first_output + element.row, first_image_ + element.image};
    const Expr is_in_row =
        is_in_range(absolute.column, count_row_elements(columns.output_size, origin, channels_per_pixel));
    const bool is_contiguous = channels_per_pixel > 1 && has_contiguous_rows(layer_, tensor);
    if (channels_per_pixel > 1 && !is_contiguous) {
        absolute.channel = absolute.column % channels_per_pixel;
        absolute.column = absolute.column / channels_per_pixel;
    }
    MemoryAccess access = locate(tensor, absolute, is_contiguous, origin);
    access.uniform_predicate =
        access.uniform_predicate && is_in_range(absolute.row, rows.output_size) && has_output_channel(element.channel);
    access.lane_predicate = is_in_row;
    return access;
}

MemoryAccess BlockTensors::locate_in_next_block(Tensor tensor, const Coordinates &element) const {
    const Grid grid = geometry_.get_grid();
    const Expr ends_row = columns.first_output + grid.columns >= columns.output_size;
    const Expr ends_image = ends_row && rows.first_output + grid.rows >= rows.output_size;
    // Both in outputs, relative to this block.
    const Expr column_step = select(ends_row, -grid.origin_offset_columns - columns.first_output, grid.columns);
    const Expr row_step = select(ends_image, -grid.origin_offset_rows - rows.first_output, ends_row, grid.rows, 0);
    const auto advance = [&](const BlockAxis &axis, const AxisTiling &tiling, const Expr &step) {
        return tensor == Tensor::input ? axis.first_input + step / tiling.phases * tiling.stride
                                       : axis.first_output + step;
    };
    return locate(tensor, {element.channel, advance(columns, geometry_.columns, column_step) + element.column,
                           advance(rows, geometry_.rows, row_step) + element.row,
                           first_image_ + select(ends_image, grid.images, 0) + element.image});
}

/// 32-bit indices make shorter code. They suffice if the tensor and the block's part outside it are known to be small.
bool BlockTensors::has_32_bit_indices(Tensor tensor) const {
    const Strides strides = layer_.strides(tensor);
    if (layer_.batch == dynamic_size || layer_.rows.input == dynamic_size || strides.image == dynamic_size ||
        strides.row == dynamic_size || strides.channel == dynamic_size)
        return false;
    const auto get_span = [&](const Axis &axis, const AxisTiling &tiling, int tile_count, int64_t stride) {
        const AxisGeometry geometry = layer_.geometry(axis);
        return static_cast<double>(stride) *
               (1.0 * tiling.get_input_extent(tile_count) + tiling.get_output_extent(tile_count) + geometry.pad_before +
                geometry.pad_after);
    };
    return std::max(strides.image * (layer_.batch + geometry_.images), strides.row) < (1 << 24) &&
           std::max(get_span(layer_.rows, geometry_.rows, geometry_.tile_rows, strides.row),
                    get_span(layer_.columns, geometry_.columns, geometry_.tile_columns, strides.column)) < (1 << 27);
}

/// The element index of a block's part beyond the row may exceed 32 bits, unless it counts from within the block.
Expr BlockTensors::get_row_origin(Tensor tensor, const Expr &first_column, int elements_per_pixel) const {
    return elements_per_pixel == 1 || has_32_bit_indices(tensor) ? Expr(0) : Halide::max(first_column, 0);
}

MemoryAccess BlockTensors::locate(Tensor tensor, const Coordinates &absolute, bool column_is_offset,
                                  const Expr &row_origin) const {
    const Strides strides = layer_.strides(tensor);
    const Halide::Type type = Halide::Int(has_32_bit_indices(tensor) ? 32 : 64);
    const int first_stride_index = size_input_strides + 4 * static_cast<int>(tensor);
    const auto scale = [&](const Expr &coordinate, int64_t stride, int axis) {
        return Halide::cast(type, coordinate) *
               Halide::cast(type, stride == dynamic_size ? load_size(first_stride_index + axis) : Expr(stride));
    };
    const Expr index = scale(absolute.image, strides.image, 0) + scale(absolute.row, strides.row, 1) +
                       scale(absolute.column, column_is_offset ? 1 : strides.column, 2) +
                       scale(absolute.channel, strides.channel, 3) + scale(row_origin, strides.column, 2);
    return {std::string(to_string(tensor)), index,
            geometry_.images == 1 ? Halide::cast<bool>(1) : absolute.image < batch_};
}

Expr BlockTensors::has_input(const BlockAxis &axis, const AxisTiling &tiling, const Expr &index) const {
    if (layer_.border == Border::zero) return axis.has_input(index);
    return tiling.is_transformed() ? axis.first_input + index < axis.window_end : Halide::cast<bool>(1);
}

Expr BlockTensors::has_output_channel(const Expr &channel) const {
    return geometry_.slice.groups == 1 ? channel - first_group * layer_.group_filters() < layer_.group_filters()
                                       : channel < layer_.filters;
}

Expr BlockTensors::get_input_row(const Expr &row) const {
    return apply_border(layer_.border, rows.first_input + row, rows.input_size);
}

Expr is_true_for_any_image(const BlockGeometry &geometry, const BlockTensors &tensors, const Expr &condition) {
    Func per_image("image_condition");
    per_image(n) = Halide::cast<int>(condition && n < tensors.valid_image_count);
    const Halide::RDom image(0, geometry.images, "image");
    return Halide::sum(per_image(image)) != 0;
}

}  // namespace convc
