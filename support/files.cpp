#include "support/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <random>
#include <system_error>
#include <tuple>
#include <utility>

#include "support/error.h"

namespace convc {
namespace fs = std::filesystem;
namespace {

[[noreturn]] void throw_write_error(const fs::path &path, int error_number = errno) {
    throw_input_error("cannot write {}: {}", path.string(), std::strerror(error_number));
}

bool is_pipe_or_device(const fs::path &path) {
    std::error_code ignored;
    return fs::is_other(path, ignored);
}

/// Returns false, with errno set, on failure.
bool write_and_close(std::FILE *file, std::string_view bytes) {
    if (file == nullptr) return false;
    const bool is_complete = bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file) == 1;
    return std::fclose(file) == 0 && is_complete;
}

/// Failures are not errors: only root may change the owner, only a member may set the group, and FAT has no modes.
void copy_owner_and_mode(const struct stat &original, int descriptor) {
    std::ignore = fchown(descriptor, static_cast<uid_t>(-1), original.st_gid);
    std::ignore = fchown(descriptor, original.st_uid, static_cast<gid_t>(-1));
    fchmod(descriptor, original.st_mode & 07777);
}

}  // namespace

std::string read_file(const fs::path &path, size_t max_bytes) {
    std::ifstream file(path, std::ios::binary);
    std::string bytes;
    std::array<char, 1 << 16> block{};
    while (file) {
        file.read(block.data(), block.size());
        bytes.append(block.data(), file.gcount());
        if (bytes.size() > max_bytes)
            throw_input_error("{} exceeds the size limit of {} MiB", path.string(), max_bytes >> 20);
    }
    if (!file.eof()) throw_input_error("cannot read {}: {}", path.string(), std::strerror(errno));
    return bytes;
}

void write_file(const fs::path &path, std::string_view bytes) {
    if (!is_pipe_or_device(path)) {
        StagedFile(path, bytes).commit();
    } else if (!write_and_close(std::fopen(path.c_str(), "we"), bytes)) {
        throw_write_error(path);
    }
}

fs::path resolve_output_path(const fs::path &path) {
    if (is_pipe_or_device(path)) return path;  // the link /dev/stdout may have no target in the file system
    constexpr int max_link_count = 40;         // Linux's limit
    fs::path resolved = fs::absolute(path);
    for (int link_count = 0; link_count < max_link_count; ++link_count) {
        std::error_code error;
        resolved = fs::weakly_canonical(resolved, error);
        if (error) throw_write_error(path, error.value());
        if (!fs::is_symlink(resolved, error)) return resolved;
        resolved = resolved.parent_path() / fs::read_symlink(resolved);
    }
    throw_write_error(path, ELOOP);
}

bool is_same_file(const fs::path &first, const fs::path &second) {
    if (is_pipe_or_device(first) || is_pipe_or_device(second)) return false;
    const fs::path first_resolved = resolve_output_path(first), second_resolved = resolve_output_path(second);
    std::error_code not_found;
    return first_resolved == second_resolved || fs::equivalent(first_resolved, second_resolved, not_found);
}

void require_distinct_from_inputs(std::string_view option, const fs::path &output, std::span<const fs::path> inputs) {
    for (const fs::path &input : inputs) {
        if (!input.empty() && is_same_file(output, input)) {
            throw_input_error("{}: writing {} would overwrite the input file {}; choose another path", option,
                              output.string(), input.string());
        }
    }
}

StagedFile::StagedFile(fs::path path, std::string_view bytes, bool is_executable)
    : path_(std::move(path)), resolved_path_(resolve_output_path(path_)), cleanup_([this] {
          if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
      }) {
    struct stat original{};
    const bool exists = stat(resolved_path_.c_str(), &original) == 0;
    if (exists && S_ISDIR(original.st_mode)) throw_write_error(path_, EISDIR);
    if (exists && access(resolved_path_.c_str(), W_OK) != 0) throw_write_error(path_);

    // The replacement of a private file must never be readable by others.
    const mode_t initial_mode = exists ? 0600 : is_executable ? 0777 : 0666;
    int descriptor = -1;
    for (std::random_device random; descriptor < 0;) {
        const fs::path candidate = resolved_path_.parent_path() / fmt::format(".convc-{:08x}.partial", random());
        const auto lock = defer_termination();
        descriptor = open(candidate.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, initial_mode);
        if (descriptor < 0 && errno != EEXIST) throw_write_error(path_);
        if (descriptor >= 0) temporary_path_ = candidate;
    }
    if (exists) copy_owner_and_mode(original, descriptor);
    if (!write_and_close(fdopen(descriptor, "w"), bytes)) throw_write_error(path_);
}

void StagedFile::commit() {
    const auto lock = defer_termination();
    if (std::rename(temporary_path_.c_str(), resolved_path_.c_str()) != 0) throw_write_error(path_);
    temporary_path_.clear();
}

TemporaryDirectory::TemporaryDirectory()
    : cleanup_([this] {
          // After a signal, another thread or a dying child may add a file during the first attempt.
          std::error_code error;
          for (int attempt = 0; attempt < 3 && (attempt == 0 || error); ++attempt) fs::remove_all(path_, error);
      }) {
    std::string pattern = fs::absolute(fs::temp_directory_path()) / "convc-XXXXXX";
    const auto lock = defer_termination();
    if (!mkdtemp(pattern.data()))
        throw std::system_error(errno, std::generic_category(), "cannot create the directory " + pattern);
    path_ = pattern;
}

}  // namespace convc
