// The result of a legality check.
#pragma once

#include <fmt/format.h>

#include <optional>
#include <string>

namespace convc {

/// Why a plan cannot compute a problem, or nothing if it can. The text names the plan's key, its value and the limit.
using Rejection = std::optional<std::string>;

template <typename... Arguments>
Rejection reject(fmt::format_string<Arguments...> message, Arguments &&...arguments) {
    return fmt::format(message, std::forward<Arguments>(arguments)...);
}

}  // namespace convc
