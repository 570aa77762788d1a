#include "spec/layer_file.h"

#include <cctype>
#include <map>

#include "spec/layer_text.h"
#include "support/error.h"
#include "support/key_values.h"
#include "support/text.h"

namespace convc {
namespace {

constexpr size_t max_layers = 10000, max_name_bytes = 200;

NamedLayer parse_line(std::string_view line) {
    const std::string_view name = line.substr(0, line.find_first_of(" \t,;:="));
    const std::string_view layer_text = trim(line.substr(name.size()), " \t,;:");
    if (layer_text.starts_with('='))
        throw_input_error("a line starts with the layer's name, as in: conv1 input=1x56x56x64 ...");
    return {make_c_identifier(name), parse_layer(layer_text)};
}

}  // namespace

std::string make_c_identifier(std::string_view name) {
    if (name.size() > max_name_bytes)
        throw_input_error("the name {} has {} bytes, above the limit of {}", quote_for_message(name), name.size(),
                          max_name_bytes);
    std::string identifier(name);
    bool is_valid = !name.empty() && std::isalpha(static_cast<unsigned char>(name.front())) != 0;
    for (char &character : identifier) {
        if (character == '.' || character == '-' || character == '/') character = '_';
        is_valid &= character == '_' || std::isalnum(static_cast<unsigned char>(character)) != 0;
    }
    if (!is_valid) {
        throw_input_error("the name {} cannot be converted to a C name: it must start with a letter and contain only "
                          "A-Z, a-z, 0-9 and _ . - /",
                          quote_for_message(name));
    }
    return identifier;
}

std::vector<NamedLayer> parse_layer_file(std::string_view text, std::string_view file_name) {
    if (text.contains('\0')) throw_input_error("{} is not UTF-8 text; save it as UTF-8", file_name);
    std::vector<NamedLayer> layers;
    std::map<std::string, int> line_numbers_by_name;  // lower-case keys, because macro names do not preserve case
    int line_number = 0;
    for (const std::string_view raw_line : split_lines(text)) {
        ++line_number;
        const std::string ascii_line = normalize_to_ascii(raw_line.substr(0, raw_line.find('#')));
        const std::string_view line = trim(ascii_line);
        if (line.empty()) continue;
        run_with_error_context(fmt::format("{}:{}", file_name, line_number), [&] {
            if (layers.size() == max_layers) throw_input_error("the file exceeds the limit of {} layers", max_layers);
            layers.push_back(parse_line(line));
            const auto [first, is_new] = line_numbers_by_name.emplace(to_lower_case(layers.back().name), line_number);
            if (!is_new)
                throw_input_error("the C name {} collides with that of line {}", layers.back().name, first->second);
        });
    }
    if (layers.empty()) throw_input_error("{} contains no layer", file_name);
    return layers;
}

}  // namespace convc
