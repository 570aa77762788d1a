#include "io/layer_inference.h"

#include <utility>

#include "io/npy.h"
#include "io/weights.h"
#include "support/error.h"

namespace convc {
namespace {

/// Decodes a bias or a scale. A scalar is always broadcast, and an array of one element if `allows_broadcast` is set.
Buffer decode_per_filter_values(const NamedNpy &npy, int filter_count, ElementType type, bool allows_broadcast) {
    return run_with_error_context(npy.name, [&] {
        const Array array = decode_npy(npy.bytes);
        const int64_t count = array.elements.count();
        if (count != filter_count && !(count == 1 && (allows_broadcast || array.shape.empty()))) {
            throw_input_error("the shape is {}, but the layer needs {}: one value for each filter",
                              to_string(array.shape), filter_count);
        }
        const Buffer converted = convert_finite_elements(array.elements, type);
        Buffer values(type, filter_count);
        for (int filter = 0; filter < filter_count; ++filter) values.set(filter, converted.get(filter % count));
        return values;
    });
}

}  // namespace

PartialLayer parse_layer_for_inference(std::string_view layer_text) {
    PartialLayer partial = parse_partial_layer(layer_text);
    if (partial.layer.groups < 1) throw_input_error("groups is {}, but must be at least 1", partial.layer.groups);
    return partial;
}

Extents get_extents(Layout layout, const Shape &shape) {
    const bool nhwc = layout == Layout::nhwc;
    const auto get_extent = [&](int axis) { return narrow_extent(shape[axis]); };
    return {get_extent(0), get_extent(nhwc ? 1 : 2), get_extent(nhwc ? 2 : 3), get_extent(nhwc ? 3 : 1)};
}

void set_input_extents(Layer &layer, const Extents &extents) {
    layer.batch = extents.batch;
    layer.rows.input = extents.height;
    layer.columns.input = extents.width;
    layer.channels = extents.channels;
}

void require_extents(const Layer &layer, Tensor tensor, const Extents &actual, std::string_view advice) {
    const Extents expected = layer.extents(tensor);
    const auto matches = [&](int Extents::*axis) {
        return expected.*axis == dynamic_size || expected.*axis == actual.*axis;
    };
    if (!matches(&Extents::batch) || !matches(&Extents::height) || !matches(&Extents::width) ||
        expected.channels != actual.channels) {
        throw_input_error("the shape is {}, but the layer's {} is {}; {}", format_shape(layer.layout, actual),
                          to_string(tensor), format_shape(layer.layout, expected), advice);
    }
}

void require_argument(std::string_view argument, bool is_needed, bool is_present, std::string_view condition) {
    if (is_needed && !is_present) throw_input_error("a layer with {} needs {}", condition, argument);
    if (!is_needed && is_present) throw_input_error("{} is only for a layer with {}", argument, condition);
}

void infer_bias_and_check_scale(PartialLayer &partial, bool has_bias, bool has_scale,
                                const std::string &option_prefix) {
    Layer &layer = partial.layer;
    if (!partial.keys.contains("bias")) layer.bias = has_bias;
    require_argument(option_prefix + "bias", layer.bias, has_bias, "bias=true");
    if (!layer.is_quantized() || layer.output_type != ElementType::i32)
        require_argument(option_prefix + "scale", layer.is_quantized(), has_scale, "weight_type=i8");
}

Operands bind_parameters(PartialLayer &partial, const NamedNpy &weights, const NamedNpy &bias, const NamedNpy &scale) {
    const Layer &layer = partial.layer;
    Operands operands;
    bool is_broadcast_filter = false;
    operands.weights = run_with_error_context(weights.name, [&] {
        Array array = decode_npy(weights.bytes);
        is_broadcast_filter = array.shape.size() == 2;
        return bind_weights(partial, std::move(array));
    });
    validate(layer);
    operands.layer = layer;
    if (layer.bias)
        operands.bias = decode_per_filter_values(bias, layer.filters, layer.bias_type(), is_broadcast_filter);
    if (!scale.name.empty()) operands.scale = decode_per_filter_values(scale, layer.filters, ElementType::f32, true);
    return operands;
}

Operands load_parameters(std::string_view layer_text, std::string_view weights, std::string_view bias,
                         std::string_view scale) {
    PartialLayer partial = parse_layer_for_inference(layer_text);
    if (!partial.keys.contains("input"))
        throw_input_error("the layer needs input=, such as input=1x56x56x64 or input=?x?x?x64");
    infer_bias_and_check_scale(partial, !bias.empty(), !scale.empty(), "");
    const auto make_optional_npy = [](const char *name, std::string_view bytes) {
        return NamedNpy{bytes.empty() ? "" : name, std::string(bytes)};
    };
    return bind_parameters(partial, {"weights", std::string(weights)}, make_optional_npy("bias", bias),
                           make_optional_npy("scale", scale));
}

Layer bind_input_shape(Layer layer, const Shape &shape) {
    if (shape.size() != 4) throw_input_error("the shape is {}, but the layer's input has 4 axes", to_string(shape));
    const Extents extents = get_extents(layer.layout, shape);
    require_extents(layer, Tensor::input, extents, "write ? for a size that varies");
    set_input_extents(layer, extents);
    validate(layer);
    return layer;
}

}  // namespace convc
