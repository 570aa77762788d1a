// String utilities for parsing user input and formatting error messages.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace convc {

inline constexpr std::string_view whitespace = " \t\r\n\v\f";

std::string_view trim(std::string_view text, std::string_view characters = whitespace);

/// The trimmed fields between separators, including empty ones.
std::vector<std::string_view> split(std::string_view text, char separator);

/// Splits at LF, CRLF or CR, and drops byte-order marks.
std::vector<std::string_view> split_lines(std::string_view text);

std::string to_lower_case(std::string_view text);

/// Replaces each byte that is not an ASCII letter or digit with an underscore.
std::string replace_non_alphanumerics(std::string_view text);

/// Quotes and truncates `text`, and replaces its control characters.
std::string quote_for_message(std::string_view text);

/// "did you mean X?" if one of `known` is within a small edit distance of `name`, and otherwise a list of them all.
std::string suggest_nearest_name(std::string_view name, const std::vector<std::string_view> &known);

}  // namespace convc
