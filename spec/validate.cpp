// Layer validation: the consistency of the parameters, and their limits.
#include <algorithm>
#include <string_view>

#include "runtime/phases.h"
#include "spec/buffer.h"
#include "spec/layer.h"
#include "spec/layer_text.h"
#include "support/error.h"

namespace convc {
namespace {

constexpr int max_channels = 1 << 20;
constexpr int max_kernel = 1 << 14, max_kernel_area = 1 << 16;
constexpr int max_stride = 1 << 12, max_dilation = 1 << 12;
constexpr int max_padding = 1 << 20;

void require_range(std::string_view parameter, int64_t value, int64_t min_value, int64_t max_value) {
    if (value < min_value) throw_input_error("{} is {}, but must be at least {}", parameter, value, min_value);
    if (value > max_value) throw_input_error("{} is {}, above the limit of {}", parameter, value, max_value);
}

void require_extent(std::string_view parameter, int value) {
    if (value != dynamic_size) require_range(parameter, value, 1, max_extent);
}

void validate_axis(const Layer &layer, const Axis &axis, std::string_view name) {
    require_extent(fmt::format("the input's {}", name), axis.input);
    require_range(fmt::format("the kernel's {}", name), axis.kernel, 1, max_kernel);
    require_range("stride", axis.stride, 1, max_stride);
    require_range("dilation", axis.dilation, 1, max_dilation);
    require_range("padding", axis.pad_begin, 0, max_padding);
    require_range("padding", axis.pad_end, 0, max_padding);
    require_range("output_padding", axis.output_padding, 0, max_padding);
    if (axis.output_padding != 0 && !layer.transposed) throw_input_error("output_padding needs transposed=true");
    if (layer.transposed && axis.padding == Padding::same_lower) {
        throw_input_error("padding=same_lower is not defined with transposed=true; give the padding as numbers");
    }
    if (axis.output_padding != 0 && axis.padding == Padding::same) {
        throw_input_error("output_padding is not defined with padding=same; give the padding as numbers");
    }
    const AxisGeometry geometry = layer.geometry(axis);
    if (geometry.output == 0 && layer.transposed)
        throw_input_error("padding of {} and {} leaves the transposed layer's output with a {} of 0",
                          geometry.pad_before, geometry.pad_after, name);
    if (geometry.output == 0) {
        throw_input_error("the dilated kernel's {} is {}, which is more than the padded input's {}", name,
                          get_window_extent(axis), axis.input + geometry.pad_before + geometry.pad_after);
    }
}

void validate_channels(const Layer &layer) {
    require_range("the input's channel count", layer.channels, 1, max_channels);
    require_range("filters", layer.filters, 1, max_channels);
    require_range("groups", layer.groups, 1, max_channels);
    if (layer.channels % layer.groups != 0) {
        throw_input_error("groups={} does not divide the input's {} channels (layout={})", layer.groups, layer.channels,
                          to_string(layer.layout));
    }
    if (layer.filters % layer.groups != 0)
        throw_input_error("groups={} does not divide filters={}", layer.groups, layer.filters);
}

bool is_8_bit(ElementType type) { return get_element_bytes(type) == 1; }

/// The maximum number of taps of one axis that contribute to one output.
int64_t count_taps_per_output(const Layer &layer, const Axis &axis) {
    const int phase_count = get_phase_count(axis, layer.transposed);
    return (axis.kernel + phase_count - 1) / phase_count;
}

void validate_quantized(const Layer &layer) {
    using enum Activation::Kind;
    if (!is_8_bit(layer.input_type)) throw_input_error("weight_type=i8 needs input_type=u8 or input_type=i8");
    const ElementType output = layer.output_type;
    if (!is_8_bit(output) && output != ElementType::i32 && output != ElementType::f32) {
        throw_input_error("output_type={} is not defined with weight_type=i8; use u8, i8, i32 or f32",
                          to_string(output));
    }
    if (layer.has_residual()) throw_input_error("residual is not defined with weight_type=i8");
    const Activation::Kind kind = layer.activation.kind;
    if (kind != none && output == ElementType::i32)
        throw_input_error(
            "activation={} is not defined with weight_type=i8 and output_type=i32, which returns the unscaled sums",
            to_string(layer.activation));
    if (kind != none && kind != relu && kind != relu6 && kind != clamp) {
        throw_input_error("activation={} is not defined with weight_type=i8; use relu or clamp",
                          to_string(layer.activation));
    }
    if (kind == relu6 && is_8_bit(output)) {
        throw_input_error(
            "activation=relu6 with weight_type=i8 and output_type={} would clamp at 6 quantisation steps; "
            "write activation=clamp:0:L, where L is 6 / the output scale",
            to_string(output));
    }
    const IntegerRange inputs = get_integer_range(layer.input_type);
    require_range("input_zero", layer.input_zero_point, inputs.min_value, inputs.max_value);
    if (is_8_bit(output)) {
        require_range("output_zero", layer.output_zero_point, get_integer_range(output).min_value,
                      get_integer_range(output).max_value);
    } else if (layer.output_zero_point != 0) {
        throw_input_error("output_zero needs output_type=u8 or output_type=i8");
    }
    const int64_t term_count =
        count_taps_per_output(layer, layer.rows) * count_taps_per_output(layer, layer.columns) * layer.group_channels();
    const int64_t max_product =
        128 * std::max(inputs.max_value - layer.input_zero_point, layer.input_zero_point - inputs.min_value);
    if (term_count > INT32_MAX / max_product) {
        throw_input_error(
            "with weight_type=i8, sums of {} terms (kernel area x channels / groups) could overflow 32 bits; the "
            "limit is {}",
            term_count, INT32_MAX / max_product);
    }
}

void validate_types(const Layer &layer) {
    if (layer.input_type == ElementType::i32)
        throw_input_error("input_type=i32 is not supported; i32 is only an output_type");
    if (layer.is_quantized()) return validate_quantized(layer);
    if (layer.weight_type != ElementType::f32 && layer.weight_type != ElementType::bf16) {
        throw_input_error("weight_type={} is not supported; use f32, bf16 or i8", to_string(layer.weight_type));
    }
    if (layer.input_zero_point != 0) throw_input_error("input_zero needs weight_type=i8");
    if (layer.output_zero_point != 0) throw_input_error("output_zero needs weight_type=i8");
}

/// Names the limit that is_within_limits found exceeded.
[[noreturn]] void throw_tensor_limit_error(Layout layout, Tensor tensor, const Extents &extents,
                                           const Strides &strides) {
    const std::string_view name = to_string(tensor);
    // Output sizes saturate, so their value is unknown here.
    if (extents.height > max_extent || extents.width > max_extent) {
        throw_input_error("the {}'s {} is above the limit of {}", name,
                          extents.height > max_extent ? "height" : "width", max_extent);
    }
    if (saturating_multiply(int64_t{extents.batch} * extents.height, extents.width) > max_count) {
        throw_input_error("the {} has {} x {} x {} pixels, above the limit of {}", name, extents.batch, extents.height,
                          extents.width, max_count);
    }
    if (compute_span(layout, extents, strides) > max_span) {
        throw_input_error("the {} of shape {}, with its pitches, spans more than the limit of {} elements", name,
                          format_shape(layout, extents), max_span);
    }
    throw_input_error("a row of the {} has {} x {} elements, above the limit of {}", name, extents.width,
                      layout == Layout::nhwc ? strides.column : extents.channels, max_count);
}

/// A layer with dynamic sizes is validated at its minimum size.
void validate_tensors(const Layer &layer) {
    if (!layer.has_residual() && !layer.residual_pitch.empty())
        throw_input_error("residual_pitch needs residual=true or after");
    const Layer min_layer = bind_dynamic_dims(layer, 1, 1, 1);
    for (const Tensor tensor : {Tensor::input, Tensor::output, Tensor::residual}) {
        const Extents extents = min_layer.extents(tensor);
        const Strides strides = min_layer.strides(tensor);
        if (compute_span(layer.layout, extents, strides) == 0) {
            throw_input_error(
                "{0}_pitch is too small for the shape {1}: elements would overlap. Its last number is the stride "
                "from one {2} to the next",
                to_string(tensor), format_shape(layer.layout, layer.extents(tensor)),
                layer.layout == Layout::nhwc ? "pixel" : "row");
        }
        if (!is_within_limits(layer.layout, extents, strides))
            throw_tensor_limit_error(layer.layout, tensor, extents, strides);
    }
}

}  // namespace

void validate(const Layer &layer) {
    require_extent("the input's batch", layer.batch);
    validate_channels(layer);
    validate_axis(layer, layer.rows, "height");
    validate_axis(layer, layer.columns, "width");
    require_range("the kernel's area", int64_t{layer.rows.kernel} * layer.columns.kernel, 1, max_kernel_area);
    if (layer.weight_count() > max_count) {
        throw_input_error("kernel area x channels / groups x filters is {} x {} x {} weights, above the limit of {}",
                          layer.rows.kernel * layer.columns.kernel, layer.group_channels(), layer.filters, max_count);
    }
    if (layer.transposed && layer.border != Border::zero) throw_input_error("transposed=true allows only border=zero");
    validate_types(layer);
    validate_tensors(layer);
}

}  // namespace convc
