// Runs programs and functions in child processes. Children are stopped if a signal terminates this process (see
// cleanup.h).
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace convc {

/// Runs a program from PATH, without a shell, and returns its stdout and stderr. An empty `directory` means the current
/// one. A missing program is an InputError; any other failure is a std::runtime_error that includes the output.
std::string run_program(const std::vector<std::string> &arguments, const std::filesystem::path &directory = {});

/// Returns `work()`, evaluated in a forked child. An InputError in the child is rethrown here. Any other exception, a
/// crash, or exceeding `timeout_seconds` (0 for no timeout) is a std::runtime_error that names the cause.
std::string run_in_child(const std::function<std::string()> &work, double timeout_seconds = 0);

}  // namespace convc
