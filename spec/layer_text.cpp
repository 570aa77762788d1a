#include "spec/layer_text.h"

#include <algorithm>

#include <fmt/format.h>

#include "spec/names.h"
#include "support/error.h"
#include "support/key_values.h"
#include "support/text.h"

namespace convc {
namespace {

/// One key of the grammar, with the functions that parse its value into a layer and format it from one.
struct Key {
    std::string_view name;
    void (*read)(std::string_view value, Layer &layer);
    std::string (*write)(const Layer &layer);
    bool required = false;
};

template <typename Value>
Value read_enum(std::string_view text) {
    std::vector<std::string_view> known_names;
    for (const Name<Value> &name : get_names<Value>()) {
        if (name.text == text) return name.value;
        if (name.text == get_name(name.value)) known_names.push_back(name.text);
    }
    throw_input_error("unknown value; {}", suggest_nearest_name(text, known_names));
}

template <typename Sizes>
std::string format_sizes(const Sizes &sizes) {
    std::vector<std::string> items;
    items.reserve(std::size(sizes));
    for (const int64_t size : sizes) items.push_back(size == dynamic_size ? "?" : std::to_string(size));
    return fmt::format("{}", fmt::join(items, "x"));
}

std::string format_pair(int height, int width) {
    return height == width ? std::to_string(height) : fmt::format("{}x{}", height, width);
}

template <auto member>
constexpr Key make_enum_key(std::string_view name) {
    return {name,
            [](std::string_view value, Layer &layer) {
                layer.*member = read_enum<std::remove_reference_t<decltype(layer.*member)>>(value);
            },
            [](const Layer &layer) { return std::string(get_name(layer.*member)); }};
}

template <int Layer::*member>
constexpr Key make_integer_key(std::string_view name, bool required = false) {
    return {name, [](std::string_view value, Layer &layer) { layer.*member = read_integer<int>(value); },
            [](const Layer &layer) { return std::to_string(layer.*member); }, required};
}

template <int Axis::*member>
constexpr Key make_pair_key(std::string_view name, bool required = false) {
    return {name,
            [](std::string_view value, Layer &layer) {
                const std::vector<std::string_view> items = split_list(value);
                if (items.size() > 2)
                    throw_input_error("expected one number or height x width, but got {} numbers", items.size());
                layer.rows.*member = read_integer<int>(items.front());
                layer.columns.*member = read_integer<int>(items.back());
            },
            [](const Layer &layer) { return format_pair(layer.rows.*member, layer.columns.*member); }, required};
}

template <typename Integer>
Integer read_size(std::string_view item) {
    if (item == "?" || item == "none") return dynamic_size;
    const auto size = read_integer<Integer>(item);
    if (size < 1)
        throw_input_error("the size is {}, but must be at least 1, or ? if it is known only at run time", size);
    return size;
}

template <std::vector<int64_t> Layer::*member>
constexpr Key make_pitch_key(std::string_view name) {
    return {name,
            [](std::string_view value, Layer &layer) {
                if (value == "dense") return;
                for (const std::string_view item : split_list(value)) {
                    (layer.*member).push_back(read_size<int64_t>(item));
                    if ((layer.*member).back() > max_span)
                        throw_input_error("the pitch is {}, above the limit of {}", item, max_span);
                }
                if ((layer.*member).size() > 3)
                    throw_input_error("expected at most three numbers, because the last axis has no pitch");
            },
            [](const Layer &layer) { return format_sizes(layer.*member); }};
}

void read_input(std::string_view value, Layer &layer) {
    const std::vector<std::string_view> items = split_list(value);
    const bool nhwc = layer.layout == Layout::nhwc;
    if (items.size() != 4) {
        throw_input_error("expected four sizes: batch x {}",
                          nhwc ? "height x width x channels" : "channels x height x width");
    }
    layer.batch = read_size<int>(items[0]);
    layer.rows.input = read_size<int>(items[nhwc ? 1 : 2]);
    layer.columns.input = read_size<int>(items[nhwc ? 2 : 3]);
    layer.channels = read_size<int>(items[nhwc ? 3 : 1]);
    if (layer.channels == dynamic_size)
        throw_input_error("only the batch, the height and the width may be ?, not the channels");
}

void read_padding(std::string_view value, Layer &layer) {
    if (value.front() >= 'a' && value.front() <= 'z') {
        layer.rows.padding = layer.columns.padding = read_enum<Padding>(value);
        return;
    }
    const std::vector<std::string_view> items = split_list(value);
    if (items.size() == 3 || items.size() > 4)
        throw_input_error("expected one number, height x width, or top,bottom,left,right, but got {} numbers",
                          items.size());
    const auto read_pad = [&](size_t index) { return read_integer<int>(items[index * items.size() / 4]); };
    layer.rows.pad_begin = read_pad(0);
    layer.rows.pad_end = read_pad(1);
    layer.columns.pad_begin = read_pad(2);
    layer.columns.pad_end = read_pad(3);
}

std::string write_padding(const Layer &layer) {
    const Axis &rows = layer.rows, &columns = layer.columns;
    if (rows.padding != Padding::explicit_pads) return std::string(get_name(rows.padding));
    if (rows.pad_begin == rows.pad_end && columns.pad_begin == columns.pad_end) {
        return format_pair(rows.pad_begin, columns.pad_begin);
    }
    return fmt::format("{},{},{},{}", rows.pad_begin, rows.pad_end, columns.pad_begin, columns.pad_end);
}

void read_activation(std::string_view value, Layer &layer) {
    const std::vector<std::string_view> parts = split(value, ':');
    Activation &activation = layer.activation;
    activation.kind = read_enum<Activation::Kind>(parts[0]);
    if (activation.kind == Activation::Kind::leaky_relu) {
        if (parts.size() != 2) throw_input_error("expected a slope, as in leaky_relu:0.1");
        activation.slope = read_float(parts[1]);
    } else if (activation.kind == Activation::Kind::clamp) {
        if (parts.size() != 3) throw_input_error("expected a lower and an upper bound, as in clamp:0:255");
        activation.low = read_float(parts[1]);
        activation.high = read_float(parts[2]);
        if (activation.low > activation.high)
            throw_input_error("clamp's lower bound {} is above its upper bound {}", activation.low, activation.high);
    } else if (parts.size() != 1) {
        throw_input_error("{} takes no number", parts[0]);
    }
}

/// In the order in which to_string prints them.
constexpr std::array keys{
    Key{"input", read_input,
        [](const Layer &layer) { return format_shape(layer.layout, layer.extents(Tensor::input)); }, true},
    make_integer_key<&Layer::filters>("filters", true),
    make_pair_key<&Axis::kernel>("kernel", true),
    make_pair_key<&Axis::stride>("stride"),
    make_pair_key<&Axis::dilation>("dilation"),
    make_integer_key<&Layer::groups>("groups"),
    Key{"padding", read_padding, write_padding},
    make_enum_key<&Layer::border>("border"),
    make_enum_key<&Layer::layout>("layout"),
    make_enum_key<&Layer::weight_order>("weights"),
    make_enum_key<&Layer::transposed>("transposed"),
    make_pair_key<&Axis::output_padding>("output_padding"),
    make_enum_key<&Layer::bias>("bias"),
    make_enum_key<&Layer::residual>("residual"),
    Key{"activation", read_activation, [](const Layer &layer) { return to_string(layer.activation); }},
    make_enum_key<&Layer::input_type>("input_type"),
    make_enum_key<&Layer::weight_type>("weight_type"),
    make_enum_key<&Layer::output_type>("output_type"),
    make_integer_key<&Layer::input_zero_point>("input_zero"),
    make_integer_key<&Layer::output_zero_point>("output_zero"),
    make_pitch_key<&Layer::input_pitch>("input_pitch"),
    make_pitch_key<&Layer::residual_pitch>("residual_pitch"),
    make_pitch_key<&Layer::output_pitch>("output_pitch"),
    make_enum_key<&Layer::accuracy>("accuracy"),
};

/// The names of the same parameters in Keras, TensorFlow and PyTorch.
constexpr auto key_aliases = std::to_array<Name<std::string_view>>({
    {"kernel_size", "kernel"},
    {"strides", "stride"},
    {"dilations", "dilation"},
    {"dilation_rate", "dilation"},
    {"use_bias", "bias"},
    {"data_format", "layout"},
    {"out_channels", "filters"},
    {"padding_mode", "border"},
});

const Key &find_key(std::string_view text) {
    std::vector<std::string_view> known_names;
    for (const auto &alias : key_aliases) {
        if (alias.text == text) text = alias.value;
    }
    for (const Key &key : keys) {
        if (key.name == text) return key;
        known_names.push_back(key.name);
    }
    throw_input_error("unknown key {}; {}", quote_for_message(text), suggest_nearest_name(text, known_names));
}

}  // namespace

PartialLayer parse_partial_layer(std::string_view text) {
    std::vector<KeyValue> pairs = split_key_values(text);
    // Parse `layout` first, because it determines the order of the sizes in `input`.
    std::stable_partition(pairs.begin(), pairs.end(),
                          [](const KeyValue &pair) { return find_key(pair.key).name == "layout"; });
    PartialLayer partial;
    for (const KeyValue &pair : pairs) {
        const Key &key = find_key(pair.key);
        if (!partial.keys.insert(key.name).second) throw_input_error("{} is given twice", key.name);
        if (pair.value.empty()) throw_input_error("{} has no value", key.name);
        run_with_error_context(quote_for_message(pair.key + "=" + pair.value),
                               [&] { key.read(pair.value, partial.layer); });
    }
    return partial;
}

Layer parse_layer(std::string_view text) {
    const PartialLayer partial = parse_partial_layer(text);
    for (const Key &key : keys) {
        if (key.required && !partial.keys.contains(key.name)) throw_input_error("the layer needs {}=...", key.name);
    }
    validate(partial.layer);
    return partial.layer;
}

std::string to_string(const Layer &layer) {
    std::vector<std::string> items;
    for (const Key &key : keys) {
        const std::string value = key.write(layer);
        if (key.required || value != key.write(Layer{})) items.push_back(fmt::format("{}={}", key.name, value));
    }
    return fmt::format("{}", fmt::join(items, " "));
}

std::string to_string(const Activation &activation) {
    if (activation.kind == Activation::Kind::leaky_relu) return fmt::format("leaky_relu:{}", activation.slope);
    if (activation.kind == Activation::Kind::clamp) return fmt::format("clamp:{}:{}", activation.low, activation.high);
    return std::string(get_name(activation.kind));
}

std::string_view to_string(ElementType type) { return get_name(type); }
std::string_view to_string(Layout layout) { return get_name(layout); }
std::string_view to_string(WeightOrder order) { return get_name(order); }
std::string_view to_string(Tensor tensor) { return get_name(tensor); }

std::string format_shape(Layout layout, const Extents &extents) {
    return format_sizes(to_memory_order(layout, extents).of_axis);
}

}  // namespace convc
