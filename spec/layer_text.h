// Parses and formats a layer's text: one line of key=value pairs.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "spec/layer.h"

namespace convc {

/// Returns a validated layer, or throws an InputError that names the offending key.
Layer parse_layer(std::string_view text);

/// A layer that is parsed but not validated, for callers that infer the missing keys.
struct PartialLayer {
    Layer layer;
    std::set<std::string_view> keys;  // the keys that the text specifies
};
PartialLayer parse_partial_layer(std::string_view text);

/// Omits keys with default values. The result parses to an equal layer.
std::string to_string(const Layer &layer);

std::string to_string(const Activation &activation);
std::string_view to_string(ElementType type);
std::string_view to_string(Layout layout);
std::string_view to_string(WeightOrder order);
std::string_view to_string(Tensor tensor);

/// "1x56x56x64", in the order of the layout.
std::string format_shape(Layout layout, const Extents &extents);

}  // namespace convc
