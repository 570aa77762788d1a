// The parser for layer files. Each line holds a name and a layer, and # starts a comment.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "spec/layer.h"

namespace convc {

struct NamedLayer {
    std::string name;  // a C identifier
    Layer layer;
};

inline constexpr size_t max_layer_file_bytes = 4 << 20;

/// Returns at least one layer, with names that are unique ignoring case. Error messages start with `file_name` and the
/// line number.
std::vector<NamedLayer> parse_layer_file(std::string_view text, std::string_view file_name);

/// Converts a user's name to a C identifier: dots, hyphens and slashes become underscores. Throws an
/// InputError for a name with any other punctuation, or one that does not start with a letter.
std::string make_c_identifier(std::string_view name);

}  // namespace convc
