// Reading and atomically writing whole files, and temporary directories. A failure to read or write is an InputError
// that names the file and the cause.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "support/cleanup.h"

namespace convc {

/// Also reads pipes.
std::string read_file(const std::filesystem::path &path, size_t max_bytes = SIZE_MAX);

/// Replaces a regular file atomically, through a StagedFile. Writes to a pipe or a device directly.
void write_file(const std::filesystem::path &path, std::string_view bytes);

/// The file that writing to `path` creates or replaces, after following symbolic links, dangling ones included.
std::filesystem::path resolve_output_path(const std::filesystem::path &path);

/// Whether both paths lead to one file, which need not exist yet. False for pipes and devices.
bool is_same_file(const std::filesystem::path &first, const std::filesystem::path &second);

/// Throws an InputError that names `option` if `output` is the same file as one of `inputs`. Skips empty paths.
void require_distinct_from_inputs(std::string_view option, const std::filesystem::path &output,
                                  std::span<const std::filesystem::path> inputs);

/// The new contents of a file, held in a temporary file in the same directory until `commit` renames it. An existing
/// file keeps its mode and, where permitted, its owner and group. A write-protected file is rejected.
class StagedFile {
public:
    /// `is_executable` applies only to a file that does not exist yet.
    StagedFile(std::filesystem::path path, std::string_view bytes, bool is_executable = false);
    void commit();

private:
    std::filesystem::path path_, resolved_path_, temporary_path_;
    ScopedCleanup cleanup_;
};

/// A new directory, removed with its contents by the destructor or on a termination signal.
class TemporaryDirectory {
public:
    TemporaryDirectory();
    const std::filesystem::path &path() const { return path_; }

private:
    std::filesystem::path path_;
    ScopedCleanup cleanup_;
};

}  // namespace convc
