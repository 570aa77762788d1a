// Test helpers for arrays, error messages, shared test data and subprocesses.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "io/array.h"
#include "spec/operands.h"

namespace convc {

/// The directory of test data beside the checkout. Tests that need it are skipped if it is absent.
std::filesystem::path get_shared_directory();

/// The contents of a file in tests/data.
std::string read_test_data(const std::string &name);

/// Loads the layer and the arrays in the directory of a golden case.
Operands load_golden_operands(const std::filesystem::path &directory);

/// The message of the InputError that `action` throws, or "no error".
std::string get_error_message(const std::function<void()> &action);

Array make_array(Shape shape, const std::vector<double> &values, ElementType type = ElementType::f32);
/// An array of the values 0, 1, 2, ...
Array make_ramp(Shape shape, ElementType type = ElementType::f32);
std::vector<double> get_values(const Buffer &buffer);

/// The sorted names of the entries of `directory`, including hidden ones.
std::vector<std::string> list_directory(const std::filesystem::path &directory);

struct ProcessResult {
    int status;  // 128 plus the signal number, if a signal terminated the process
    std::string out, err;
};

/// Runs a command, or the convc executable, in `directory` and with an empty cache.
ProcessResult run_process(const std::filesystem::path &directory, std::vector<std::string> command);
ProcessResult run_convc(const std::filesystem::path &directory, std::vector<std::string> arguments);

}  // namespace convc
