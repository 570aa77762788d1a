// The parser for lists of key=value pairs, such as the text of a layer or a plan. It accepts spaces, commas and
// semicolons as separators, and values in quotes or brackets. All functions throw an InputError on malformed text.
#pragma once

#include <charconv>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"
#include "support/text.h"

namespace convc {

/// Both are in lower case, and the value has no enclosing quotes or brackets.
struct KeyValue {
    std::string key, value;
};

/// Returns the pairs in the order of the text. The caller checks for unknown keys, duplicate keys and empty values.
std::vector<KeyValue> split_key_values(std::string_view text);

/// Replaces the Unicode spaces, quotes, minus sign and multiplication sign of pasted text with their ASCII equivalents.
std::string normalize_to_ascii(std::string_view text);

/// The items of "3x5" or "3, 5". The result is never empty.
std::vector<std::string_view> split_list(std::string_view value);

template <typename Integer>
Integer read_integer(std::string_view text) {
    Integer value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error == std::errc::result_out_of_range) {
        throw_input_error("{} is outside the integer range {} to {}", quote_for_message(text),
                          std::numeric_limits<Integer>::min(), std::numeric_limits<Integer>::max());
    }
    if (error != std::errc{} || end != text.data() + text.size())
        throw_input_error("{} is not an integer", quote_for_message(text));
    return value;
}

/// Rejects infinities and NaN.
float read_float(std::string_view text);

}  // namespace convc
