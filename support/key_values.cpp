#include "support/key_values.h"

#include <array>
#include <cmath>
#include <utility>

namespace convc {
namespace {

constexpr size_t max_text_bytes = 4096;
constexpr std::string_view separators = " \t\r\n\v\f,;";

std::string_view strip_quotes_and_brackets(std::string_view value) {
    value = trim(value, separators);
    for (const std::string_view delimiters : {"''", "\"\"", "()", "[]"}) {
        if (value.size() >= 2 && value.front() == delimiters[0] && value.back() == delimiters[1]) {
            value = trim(value.substr(1, value.size() - 2), separators);
        }
    }
    return value;
}

}  // namespace

std::string normalize_to_ascii(std::string_view text) {
    constexpr auto replacements = std::to_array<std::pair<std::string_view, std::string_view>>({
        {"\u00A0", " "},
        {"\u202F", " "},
        {"\u3000", " "},
        {"\u200B", ""},
        {"\u00D7", "x"},
        {"\u2212", "-"},
        {"\u2018", "'"},
        {"\u2019", "'"},
        {"\u201C", "\""},
        {"\u201D", "\""},
    });
    std::string result;
    for (const char byte : text) {
        result += byte;
        for (const auto &[unicode, ascii] : replacements) {
            if (result.ends_with(unicode)) result.replace(result.size() - unicode.size(), unicode.size(), ascii);
        }
    }
    return result;
}

std::vector<KeyValue> split_key_values(std::string_view text) {
    if (text.size() > max_text_bytes)
        throw_input_error("the key=value list has {} bytes, above the limit of {}", text.size(), max_text_bytes);
    const std::string line = to_lower_case(normalize_to_ascii(text));
    // Each piece between two equals signs holds the value of one pair, followed by the key of the next.
    const std::vector<std::string_view> pieces = split(line, '=');
    std::vector<KeyValue> pairs;
    for (size_t index = 0; index < pieces.size(); ++index) {
        const std::string_view piece = pieces[index];
        const bool is_last = index + 1 == pieces.size();
        const size_t key_start = is_last ? piece.size() : piece.find_last_of(separators) + 1;
        const std::string_view value = strip_quotes_and_brackets(piece.substr(0, key_start));
        if (!pairs.empty()) {
            pairs.back().value = value;
        } else if (!value.empty()) {
            throw_input_error("{} is not a key=value pair", quote_for_message(value));
        }
        if (!is_last) pairs.push_back({std::string(piece.substr(key_start)), ""});
    }
    return pairs;
}

std::vector<std::string_view> split_list(std::string_view value) {
    const bool has_commas = value.contains(',');
    if (has_commas && value.contains('x')) throw_input_error("separate the numbers by x or by commas, not both");
    return split(value, has_commas ? ',' : 'x');
}

float read_float(std::string_view text) {
    float value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(value)) {
        throw_input_error("{} is not a finite number such as 0.25", quote_for_message(text));
    }
    return value;
}

}  // namespace convc
