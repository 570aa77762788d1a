#include "tests/common/random_layer.h"

#include <algorithm>

#include "spec/buffer.h"
#include "spec/layer_text.h"
#include "support/error.h"

namespace convc {
namespace {

constexpr double max_multiply_count = 3e7;

int draw_count_near_vector_multiple(Rng &rng) {
    const int multiple = rng.pick({4, 8, 16, 16, 24, 32, 48, 64, 96});
    return multiple + rng.uniform_int(-1, 1);
}

int draw_count(Rng &rng) {
    if (rng.one_in(3)) return rng.uniform_int(1, 4);
    return rng.one_in(2) ? draw_count_near_vector_multiple(rng) : rng.uniform_int(1, 40);
}

void draw_channels(Rng &rng, Layer &layer) {
    int channels = draw_count(rng), filters = draw_count(rng);
    switch (rng.uniform_int(0, 7)) {
    case 0:  // depthwise
    case 1:
        layer.groups = draw_count(rng);
        channels = 1;
        filters = rng.pick({1, 1, 1, 1, 2, 3, 4, 8, 17});
        break;
    case 2:  // few channels per group
        layer.groups = draw_count(rng);
        channels = rng.pick({2, 3, 4, 8});
        filters = rng.pick({channels, channels, 1, 2, 5});
        break;
    case 3: layer.groups = rng.uniform_int(2, 4); break;
    default: break;
    }
    layer.channels = channels * layer.groups;
    layer.filters = filters * layer.groups;
}

Axis draw_window(Rng &rng, Padding padding, bool transposed) {
    Axis axis;
    axis.kernel = rng.one_in(12) ? rng.uniform_int(8, 17) : rng.pick({1, 1, 2, 3, 3, 3, 3, 4, 5, 5, 6, 7});
    if (transposed || rng.one_in(3)) axis.stride = rng.pick({1, 2, 2, 2, 3, 4, 5});
    if (rng.one_in(5)) axis.dilation = rng.pick({2, 2, 3, 4, 6});
    axis.padding = padding;
    if (padding == Padding::explicit_pads && !rng.one_in(3)) {
        const int max_padding = rng.one_in(4) ? static_cast<int>(get_window_extent(axis)) + 3 : axis.kernel / 2;
        axis.pad_begin = rng.uniform_int(0, max_padding);
        axis.pad_end = rng.uniform_int(0, max_padding);
    }
    if (transposed && padding == Padding::explicit_pads && rng.one_in(2))
        axis.output_padding = rng.uniform_int(0, axis.stride);
    return axis;
}

void draw_geometry(Rng &rng, Layer &layer) {
    using enum Padding;
    layer.transposed = rng.one_in(7);
    const Padding padding =
        rng.pick({explicit_pads, explicit_pads, explicit_pads, same, same, layer.transposed ? same : same_lower});
    layer.rows = draw_window(rng, padding, layer.transposed);
    layer.columns = rng.one_in(2) ? layer.rows : draw_window(rng, padding, layer.transposed);
    layer.batch = rng.pick({1, 1, 1, 2, 3, 5});
    layer.rows.input = rng.one_in(8) ? rng.uniform_int(1, 3) : rng.uniform_int(1, 30);
    layer.columns.input = rng.one_in(10) ? rng.uniform_int(100, 300) : draw_count(rng);
    if (!layer.transposed && rng.one_in(3))
        layer.border = rng.pick({Border::reflect, Border::symmetric, Border::replicate, Border::circular});
    if (rng.one_in(4)) layer.layout = Layout::nchw;
    layer.weight_order = rng.pick({WeightOrder::hwio, WeightOrder::oihw, WeightOrder::ohwi});
}

void draw_epilogue(Rng &rng, Layer &layer) {
    using enum Activation::Kind;
    layer.bias = rng.one_in(2);
    if (rng.one_in(4)) layer.residual = rng.pick({Residual::before_activation, Residual::after_activation});
    layer.activation = rng.one_in(3) ? rng.pick<Activation>({{.kind = leaky_relu, .slope = 0.1F},
                                                             {.kind = leaky_relu, .slope = -1.5F},
                                                             {.kind = sigmoid},
                                                             {.kind = tanh},
                                                             {.kind = silu},
                                                             {.kind = hardswish},
                                                             {.kind = gelu}})
                                     : rng.pick<Activation>({{.kind = none},
                                                             {.kind = none},
                                                             {.kind = relu},
                                                             {.kind = relu6},
                                                             {.kind = clamp, .low = -2.5F, .high = 7}});
}

int draw_integer(Rng &rng, ElementType type) {
    const IntegerRange range = get_integer_range(type);
    return rng.uniform_int(static_cast<int>(range.min_value), static_cast<int>(range.max_value));
}

void draw_quantized_types(Rng &rng, Layer &layer) {
    using enum ElementType;
    using enum Activation::Kind;
    layer.weight_type = i8;
    layer.input_type = rng.pick({u8, i8});
    layer.output_type = rng.pick({u8, i8, i32, f32});
    if (!rng.one_in(4)) layer.input_zero_point = draw_integer(rng, layer.input_type);
    if (get_element_bytes(layer.output_type) == 1) layer.output_zero_point = draw_integer(rng, layer.output_type);
    layer.residual = Residual::none;
    const Activation::Kind kind = layer.activation.kind;
    if (layer.output_type == i32 || (kind != relu && kind != relu6 && kind != clamp)) layer.activation = {};
    if (kind == relu6 && get_element_bytes(layer.output_type) == 1) layer.activation = {.kind = clamp, .high = 96};
}

void draw_types(Rng &rng, Layer &layer) {
    using enum ElementType;
    if (rng.one_in(12)) layer.accuracy = Accuracy::direct;
    if (rng.one_in(8)) return draw_quantized_types(rng, layer);
    if (rng.one_in(12)) layer.weight_type = bf16;
    if (rng.one_in(5)) layer.input_type = rng.pick({u8, i8, u16, i16, f16, bf16});
    if (rng.one_in(5)) layer.output_type = rng.pick({u8, i8, u16, i16, f16, bf16, i32});
}

/// Draws pitches from the innermost outwards, each with a small stride padding. The outer ones may be dynamic.
void draw_pitch(Rng &rng, const Layer &layer, Tensor tensor, std::vector<int64_t> &pitch) {
    for (int axis = 2, last = rng.pick({2, 2, 1, 1, 0}); axis >= last; --axis) {
        const int64_t dense = to_memory_order(layer.layout, layer.strides(tensor)).of_axis[axis];
        pitch.insert(pitch.begin(), dense + rng.pick({0, 0, 1, 3, 16, 37}));
    }
    if (rng.one_in(3)) std::fill_n(pitch.begin(), rng.uniform_int(1, static_cast<int>(pitch.size())), dynamic_size);
}

void draw_pitches_and_dynamic_sizes(Rng &rng, Layer &layer) {
    if (rng.one_in(6)) draw_pitch(rng, layer, Tensor::input, layer.input_pitch);
    if (rng.one_in(6)) draw_pitch(rng, layer, Tensor::output, layer.output_pitch);
    if (layer.has_residual()) {
        if (rng.one_in(4)) {
            draw_pitch(rng, layer, Tensor::residual, layer.residual_pitch);
        } else if (rng.one_in(2)) {
            layer.residual_pitch = layer.output_pitch;
        }
    }
    if (!rng.one_in(5)) return;
    for (int *size : {&layer.batch, &layer.rows.input, &layer.columns.input}) {
        if (!rng.one_in(3)) *size = dynamic_size;
    }
}

bool is_cheap_to_verify(const Layer &layer) {
    const Extents output = layer.extents(Tensor::output);
    return 1.0 * output.batch * output.height * output.width * static_cast<double>(layer.weight_count()) <=
           max_multiply_count;
}

}  // namespace

Layer make_random_layer(Rng &rng) {
    for (;;) {
        Layer layer;
        draw_channels(rng, layer);
        draw_geometry(rng, layer);
        if (layer.geometry(layer.rows).output == 0 || layer.geometry(layer.columns).output == 0) continue;
        draw_epilogue(rng, layer);
        draw_types(rng, layer);
        draw_pitches_and_dynamic_sizes(rng, layer);
        if (is_cheap_to_verify(bind_dynamic_dims(layer))) return parse_layer(to_string(layer));
    }
}

}  // namespace convc
