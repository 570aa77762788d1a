// The exception types for user errors. Any other exception is an internal error.
#pragma once

#include <stdexcept>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace convc {

/// Invalid user input. The message names the offending parameter, file or line.
struct InputError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// The input is valid, but a check that the user requested failed.
struct CheckFailed : std::runtime_error {
    using std::runtime_error::runtime_error;
};

template <typename... Arguments>
[[noreturn]] void throw_input_error(fmt::format_string<Arguments...> message, Arguments &&...arguments) {
    throw InputError(fmt::format(message, std::forward<Arguments>(arguments)...));
}

/// Returns `action()`. If that throws an InputError, prefixes the message with `location`, such as a file and line.
template <typename Action>
auto run_with_error_context(std::string_view location, Action action) {
    try {
        return action();
    } catch (const InputError &error) {
        throw_input_error("{}: {}", location, error.what());
    }
}

}  // namespace convc
