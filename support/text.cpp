#include "support/text.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

#include <fmt/format.h>

namespace convc {
namespace {

size_t compute_edit_distance(std::string_view a, std::string_view b) {
    std::vector<size_t> row(b.size() + 1);
    std::ranges::iota(row, 0);
    for (const char character : a) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j < row.size(); ++j) {
            const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (character == b[j - 1] ? 0 : 1)});
            diagonal = std::exchange(row[j], best);
        }
    }
    return row.back();
}

}  // namespace

std::string_view trim(std::string_view text, std::string_view characters) {
    const size_t first = text.find_first_not_of(characters);
    if (first == std::string_view::npos) return {};
    return text.substr(first, text.find_last_not_of(characters) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> fields;
    for (size_t start = 0; start <= text.size();) {
        const size_t end = std::min(text.find(separator, start), text.size());
        fields.push_back(trim(text.substr(start, end - start)));
        start = end + 1;
    }
    return fields;
}

std::vector<std::string_view> split_lines(std::string_view text) {
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    std::vector<std::string_view> lines;
    while (!text.empty()) {
        if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
        const size_t end = std::min(text.find_first_of("\r\n"), text.size());
        lines.push_back(text.substr(0, end));
        text.remove_prefix(std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
    }
    return lines;
}

std::string to_lower_case(std::string_view text) {
    std::string lower(text);
    for (char &character : lower) character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
    return lower;
}

std::string replace_non_alphanumerics(std::string_view text) {
    std::string result(text);
    std::ranges::replace_if(
        result, [](unsigned char character) { return character > 127 || !std::isalnum(character); }, '_');
    return result;
}

std::string quote_for_message(std::string_view text) {
    constexpr size_t max_length = 60;
    std::string excerpt(text.substr(0, max_length));
    std::ranges::replace_if(excerpt, [](unsigned char character) { return std::iscntrl(character) != 0; }, ' ');
    return fmt::format("'{}{}'", excerpt, text.size() > max_length ? "..." : "");
}

std::string suggest_nearest_name(std::string_view name, const std::vector<std::string_view> &known) {
    const auto get_distance = [&](std::string_view candidate) {
        return compute_edit_distance(name.substr(0, 64), candidate);
    };
    const auto nearest = std::ranges::min_element(known, {}, get_distance);
    if (nearest != known.end() && get_distance(*nearest) <= std::min<size_t>(2, name.size() / 4)) {
        return fmt::format("did you mean {}?", *nearest);
    }
    return fmt::format("use one of {}", fmt::join(known, ", "));
}

}  // namespace convc
