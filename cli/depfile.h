// Dependency files for Make and Ninja, as `convc generate --depfile` writes them.
#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace convc {

/// One rule, with absolute paths. Throws an InputError for a path that the format cannot express.
std::string format_depfile(const std::filesystem::path &library, std::span<const std::filesystem::path> inputs);

/// Throws an InputError if `path` is a file with any contents other than a rule that format_depfile returned.
void require_replaceable_depfile(const std::filesystem::path &path);

}  // namespace convc
