// Lookup in the tables of instruction sets and CPU models.
#pragma once

#include <algorithm>
#include <ranges>
#include <span>
#include <string_view>

#include <fmt/format.h>

#include "support/error.h"

namespace convc {

/// `kind` names the table in the error message for an unknown name.
template <class Row>
const Row &find_by_name(std::span<const Row> rows, std::string_view name, std::string_view kind) {
    const auto row = std::ranges::find(rows, name, &Row::name);
    if (row != rows.end()) return *row;
    throw_input_error("unknown {} '{}'; the known ones are {}", kind, name,
                      fmt::join(rows | std::views::transform(&Row::name), ", "));
}

}  // namespace convc
