// Recognises files that this or an earlier release of convc generated, by their contents. Only those may be replaced or
// removed. The signatures here are therefore part of the output formats, and must not be dropped.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace convc {

/// The contents of the file that writing to `path` would replace. Empty if that is not a regular file.
std::string read_previous_output(const std::filesystem::path &path);

/// Every file that the library `name` consists of under some combination of options.
std::vector<std::string> get_library_file_names(const std::string &name);

/// Those of get_library_file_names(name) that exist in `directory` and that convc generated.
std::vector<std::string> find_generated_library_files(const std::filesystem::path &directory, const std::string &name);

/// `{name}` if that is an executable in `directory` with convc's kernels in it, and otherwise nothing.
std::vector<std::string> find_generated_program(const std::filesystem::path &directory, const std::string &name);

}  // namespace convc
