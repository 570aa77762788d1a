// Output-size, padding and stride arithmetic. The compiler uses it for static shapes and generated libraries for
// dynamic ones, so it must not depend on the C++ standard library.
#pragma once

#include <stdint.h>

namespace convc {

/// A size or a pitch that is known only at run time: `?` in a layer's text.
inline constexpr int dynamic_size = -1;

enum class Padding { explicit_pads, same, same_lower };
enum class Layout { nhwc, nchw };

/// The parameters of one spatial axis of a layer.
struct Axis {
    int input = 1;  // or dynamic_size
    int kernel = 1, stride = 1, dilation = 1;
    Padding padding = Padding::explicit_pads;
    int pad_begin = 0, pad_end = 0;  // with Padding::explicit_pads
    int output_padding = 0;
    bool operator==(const Axis &) const = default;
};

/// The output size and effective padding of an Axis. A member that depends on a dynamic size is dynamic_size.
struct AxisGeometry {
    int output, pad_before, pad_after;
};

/// The sizes of a tensor, independent of the layout. All but `channels` may be dynamic_size.
struct Extents {
    int batch, height, width, channels;
};

/// The strides of a tensor in elements, independent of the layout. Any may be dynamic_size.
struct Strides {
    int64_t image, row, column, channel;
};

/// The strides of the three outer axes in memory order. Each is an element count, dynamic_size, or `dense`, which means
/// the size times the stride of the next inner axis.
struct Pitches {
    static constexpr int64_t dense = 0;
    int64_t of_axis[3] = {dense, dense, dense};
};

inline constexpr int max_extent = 1 << 28;             // of a batch, a height or a width
inline constexpr int64_t max_count = INT32_MAX;        // pixels of a tensor, elements of a row, weights
inline constexpr int64_t max_span = int64_t{1} << 44;  // elements of a tensor, including stride padding

/// The extent of the dilated kernel.
constexpr int64_t get_window_extent(const Axis &axis) { return int64_t{axis.kernel - 1} * axis.dilation + 1; }

/// Requires `axis.input` >= 1. The output size is 0 if the input is too small, and saturates at max_extent + 1.
constexpr AxisGeometry compute_axis_geometry(const Axis &axis, bool transposed) {
    const int64_t input = axis.input, stride = axis.stride, window = get_window_extent(axis);
    int64_t before = axis.pad_begin, after = axis.pad_end, output = 0;
    if (axis.padding != Padding::explicit_pads) {
        output = transposed ? input * stride : (input + stride - 1) / stride;
        const int64_t required = transposed ? window - stride : (output - 1) * stride + window - input;
        const int64_t total = required > 0 ? required : 0;
        before = axis.padding == Padding::same ? total / 2 : total - total / 2;
        after = total - before;
    } else if (transposed) {
        output = stride * (input - 1) + window + axis.output_padding - before - after;
    } else if (input + before + after >= window) {
        output = (input + before + after - window) / stride + 1;
    }
    if (output < 0) output = 0;
    if (output > max_extent) output = max_extent + 1;
    return {static_cast<int>(output), static_cast<int>(before), static_cast<int>(after)};
}

/// One value per axis, from the outermost in memory to the innermost.
struct MemoryOrder {
    int64_t of_axis[4];
};

constexpr MemoryOrder to_memory_order(Layout layout, int64_t image, int64_t row, int64_t column, int64_t channel) {
    return layout == Layout::nhwc ? MemoryOrder{{image, row, column, channel}}
                                  : MemoryOrder{{image, channel, row, column}};
}

constexpr MemoryOrder to_memory_order(Layout layout, const Extents &extents) {
    return to_memory_order(layout, extents.batch, extents.height, extents.width, extents.channels);
}

constexpr MemoryOrder to_memory_order(Layout layout, const Strides &strides) {
    return to_memory_order(layout, strides.image, strides.row, strides.column, strides.channel);
}

/// min(a * b, max_span + 1) for non-negative operands.
constexpr int64_t saturating_multiply(int64_t a, int64_t b) {
    int64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) || product > max_span ? max_span + 1 : product;
}

constexpr Strides compute_strides(Layout layout, const Extents &extents, const Pitches &pitches) {
    const MemoryOrder sizes = to_memory_order(layout, extents);
    int64_t stride[4] = {0, 0, 0, 1};
    for (int axis = 2; axis >= 0; --axis) {
        const int64_t size = sizes.of_axis[axis + 1], inner = stride[axis + 1];
        const int64_t dense =
            size == dynamic_size || inner == dynamic_size ? dynamic_size : saturating_multiply(size, inner);
        stride[axis] = pitches.of_axis[axis] == Pitches::dense ? dense : pitches.of_axis[axis];
    }
    return layout == Layout::nhwc ? Strides{stride[0], stride[1], stride[2], stride[3]}
                                  : Strides{stride[0], stride[2], stride[3], stride[1]};
}

/// The offset of a tensor's last element plus 1, for static extents >= 1. Returns 0 if a stride is so small that
/// elements would overlap, and a value above max_span if the tensor is too large.
constexpr int64_t compute_span(Layout layout, const Extents &extents, const Strides &strides) {
    const MemoryOrder sizes = to_memory_order(layout, extents), ordered_strides = to_memory_order(layout, strides);
    int64_t span = 1;
    for (int axis = 3; axis >= 0 && span <= max_span; --axis) {
        if (ordered_strides.of_axis[axis] < span) return 0;
        span += saturating_multiply(ordered_strides.of_axis[axis], sizes.of_axis[axis] - 1);
    }
    return span;
}

/// Whether kernels can index a tensor of these static extents. They use 32-bit indices for pixels and within a row.
constexpr bool is_within_limits(Layout layout, const Extents &extents, const Strides &strides) {
    const int64_t pixel_stride = layout == Layout::nhwc ? strides.column : extents.channels;
    return extents.batch <= max_extent && extents.height <= max_extent && extents.width <= max_extent &&
           saturating_multiply(int64_t{extents.batch} * extents.height, extents.width) <= max_count &&
           saturating_multiply(extents.width, pixel_stride) <= max_count &&
           compute_span(layout, extents, strides) <= max_span;
}

}  // namespace convc
