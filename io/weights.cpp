#include "io/weights.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "support/error.h"

namespace convc {
namespace {

constexpr std::array all_weight_orders{WeightOrder::hwio, WeightOrder::oihw, WeightOrder::ohwi};

/// Infers the keys that the user omitted from a 4-D `shape`. Returns whether the layer's weights then have that shape.
bool infer_from_shape(PartialLayer &partial, const Shape &shape) {
    Layer &layer = partial.layer;
    const std::string_view order = to_string(layer.weight_order);
    const auto get_extent = [&](char axis) { return narrow_extent(shape[order.find(axis)]); };
    if (!partial.keys.contains("kernel")) {
        layer.rows.kernel = get_extent('h');
        layer.columns.kernel = get_extent('w');
    }
    if (!partial.keys.contains("filters"))
        layer.filters = layer.transposed ? narrow_extent(int64_t{get_extent('i')} * layer.groups) : get_extent('o');
    return layer.channels % layer.groups == 0 && std::ranges::equal(layer.weight_shape(), shape);
}

std::string diagnose_mismatch(const PartialLayer &partial, const Shape &shape) {
    for (const WeightOrder order : all_weight_orders) {
        PartialLayer reordered = partial;
        reordered.layer.weight_order = order;
        if (infer_from_shape(reordered, shape))
            return fmt::format("the weight order weights={} would fit", to_string(order));
    }
    PartialLayer pytorch = partial;
    pytorch.layer.weight_order = WeightOrder::oihw;
    pytorch.layer.channels = partial.layer.rows.input;  // the second axis of an input that was read as nhwc
    if (!partial.keys.contains("layout") && infer_from_shape(pytorch, shape))
        return "PyTorch's layout=nchw weights=oihw would fit";
    PartialLayer grouped = partial;
    Layer &layer = grouped.layer;
    const int64_t group_channels = shape[to_string(layer.weight_order).find('i')];
    if (layer.channels == 4 && group_channels == 3) return "does the input have an alpha channel?";
    layer.groups = static_cast<int>(std::max<int64_t>(1, layer.channels / group_channels));
    if (infer_from_shape(grouped, shape) && layer.filters % layer.groups == 0)
        return fmt::format("groups={} would fit", layer.groups);
    return "check the layout, the weight order, and any kernel= or filters= that you specified";
}

/// The interpretations of `shape` in other axis orders that fit the layer and give a square kernel.
std::vector<std::string> find_square_interpretations(const PartialLayer &partial, const Shape &shape) {
    std::vector<std::string> interpretations;
    const auto try_interpretation = [&](WeightOrder order, int group_count, const Shape &new_shape,
                                        const std::string &remedy) {
        PartialLayer other = partial;
        Layer &layer = other.layer;
        layer.weight_order = order;
        layer.groups = group_count;
        if (!infer_from_shape(other, new_shape) || layer.rows.kernel != layer.columns.kernel ||
            layer.filters % group_count != 0) {
            return;
        }
        interpretations.push_back(
            fmt::format("filters={0} kernel={1}x{1} {2}", layer.filters, layer.rows.kernel, remedy));
    };
    const int group_count = partial.layer.groups, channel_count = partial.layer.channels;
    for (const WeightOrder order : {WeightOrder::oihw, WeightOrder::ohwi}) {
        const std::string remedy = fmt::format("with weights={}", to_string(order));
        try_interpretation(order, group_count, shape, remedy);
        if (!partial.keys.contains("groups") && channel_count > 1)
            try_interpretation(order, channel_count, shape, fmt::format("{} groups={}", remedy, channel_count));
    }
    // TFLite stores depthwise weights as 1 x height x width x filters, which has the memory layout of hwio.
    if (shape[0] == 1 && !partial.layer.transposed &&
        (group_count == channel_count || !partial.keys.contains("groups"))) {
        const Shape hwio{shape[1], shape[2], 1, shape[3]};
        try_interpretation(WeightOrder::hwio, channel_count, hwio,
                           fmt::format("in TFLite's depthwise order (reshape them to {} and use groups={})",
                                       to_string(hwio), channel_count));
    }
    return interpretations;
}

/// Most kernels are square, so a rectangular one that another axis order would make square is probably a mistake.
void require_unambiguous_order(const PartialLayer &partial, const Shape &shape) {
    const Layer &layer = partial.layer;
    if (shape.size() != 4 || layer.rows.kernel == layer.columns.kernel) return;
    if (partial.keys.contains("weights") || partial.keys.contains("kernel")) return;
    const std::vector<std::string> interpretations = find_square_interpretations(partial, shape);
    if (interpretations.empty()) return;
    throw_input_error("weights of shape {} are ambiguous: they give filters={} kernel={}x{} with weights={}, but {}; "
                      "specify weights= "
                      "or kernel=",
                      to_string(shape), layer.filters, layer.rows.kernel, layer.columns.kernel,
                      to_string(layer.weight_order), fmt::join(interpretations, ", or "));
}

/// Makes the layer depthwise, with the same 2-D `filter` for every channel.
Array broadcast_to_channels(PartialLayer &partial, const Array &filter) {
    Layer &layer = partial.layer;
    if (partial.keys.contains("groups") && layer.groups != layer.channels) {
        throw_input_error(
            "2-D weights filter each of the {0} channels separately, which needs groups={0}, not groups={1}",
            layer.channels, layer.groups);
    }
    layer.groups = layer.channels;
    const int64_t tap_count = filter.elements.count(), weight_count = saturating_multiply(tap_count, layer.channels);
    if (weight_count > max_count) {
        throw_input_error("a {} filter for {} channels has {} weights, above the limit of {}", to_string(filter.shape),
                          layer.channels, weight_count, max_count);
    }
    Array oihw{{layer.channels, 1, filter.shape[0], filter.shape[1]}, Buffer(filter.elements.type(), weight_count)};
    for (int64_t index = 0; index < weight_count; ++index)
        oihw.elements.set(index, filter.elements.get(index % tap_count));
    std::vector<int> permutation;
    for (const char axis : to_string(layer.weight_order))
        permutation.push_back(static_cast<int>(std::string_view("oihw").find(axis)));
    return transpose_array(oihw, permutation);
}

Array expand_to_four_axes(PartialLayer &partial, Array weights) {
    const Layer &layer = partial.layer;
    Shape &shape = weights.shape;
    if (shape.size() < 2 || shape.size() > 4)
        throw_input_error("the shape is {}, but weights have 2, 3 or 4 axes", to_string(shape));
    if (shape.size() == 2) return broadcast_to_channels(partial, weights);
    if (shape.size() == 3) {
        const size_t filter_axis = to_string(layer.weight_order).find(layer.transposed ? 'i' : 'o');
        shape.insert(shape.begin() + static_cast<int>(filter_axis), 1);
    } else if (layer.weight_order == WeightOrder::hwio && !layer.transposed && layer.groups == layer.channels &&
               shape[2] == layer.channels) {
        // Keras stores depthwise weights as height x width x channels x multiplier, which has the memory layout of
        // hwio.
        shape = {shape[0], shape[1], 1, shape[2] * shape[3]};
    }
    return weights;
}

}  // namespace

Buffer bind_weights(PartialLayer &partial, Array weights) {
    const Shape original_shape = weights.shape;
    weights = expand_to_four_axes(partial, std::move(weights));
    const Layer &layer = partial.layer;
    if (!infer_from_shape(partial, weights.shape)) {
        const std::array<int64_t, 4> expected = layer.weight_shape();
        throw_input_error("the weights are {}, but the {} input (layout={}, groups={}) needs {} as weights={}; {}",
                          to_string(original_shape), format_shape(layer.layout, layer.extents(Tensor::input)),
                          to_string(layer.layout), layer.groups, to_string(Shape(expected.begin(), expected.end())),
                          to_string(layer.weight_order), diagnose_mismatch(partial, weights.shape));
    }
    require_unambiguous_order(partial, original_shape);
    return convert_finite_elements(std::move(weights.elements), layer.weight_type);
}

}  // namespace convc
