// Replaces a set of generated files in an output directory together, without touching files that convc did not write.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace convc {

/// Throws an InputError unless `directory` is writable or can be created. Modifies nothing.
void require_writable_directory(const std::filesystem::path &directory);

/// Throws an InputError if one of `names` exists in `directory`, unless it is an empty file or is in `previous_names`,
/// the files that an earlier run of the same command wrote (see generated_files.h).
void require_replaceable_files(const std::filesystem::path &directory, const std::vector<std::string> &names,
                               const std::vector<std::string> &previous_names);

/// Checks require_replaceable_files, copies `names` from `source_directory` to `directory`, creating it if necessary,
/// and removes the `previous_names` that are not among them. No file changes until every copy is complete, and a signal
/// cannot interrupt the replacement. Returns the new paths.
std::vector<std::filesystem::path> install_files_atomically(const std::filesystem::path &source_directory,
                                                            const std::vector<std::string> &names,
                                                            const std::filesystem::path &directory,
                                                            const std::vector<std::string> &previous_names);

}  // namespace convc
