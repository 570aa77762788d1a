#include "support/install_files.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <deque>
#include <system_error>

#include <fmt/format.h>

#include "support/error.h"
#include "support/files.h"

namespace convc {
namespace fs = std::filesystem;
namespace {

[[noreturn]] void reject_path(const fs::path &path, std::string_view cause) {
    throw_input_error("cannot write to '{}': {}", path.string(), cause);
}

}  // namespace

void require_writable_directory(const fs::path &directory) {
    if (directory.empty()) reject_path(directory, "the directory name is empty");
    fs::path ancestor = fs::absolute(directory);
    for (std::error_code unreadable; !fs::exists(ancestor, unreadable);) ancestor = ancestor.parent_path();
    if (!fs::is_directory(ancestor)) reject_path(directory, fmt::format("'{}' is not a directory", ancestor.string()));
    if (access(ancestor.c_str(), W_OK | X_OK) != 0) reject_path(directory, std::strerror(errno));
}

void require_replaceable_files(const fs::path &directory, const std::vector<std::string> &names,
                               const std::vector<std::string> &previous_names) {
    for (const std::string &name : names) {
        const fs::path file = resolve_output_path(directory / name);
        if (!fs::exists(file) || std::ranges::contains(previous_names, name)) continue;
        if (fs::is_directory(file)) reject_path(directory / name, "it is a directory");
        if (!fs::is_regular_file(file) || !fs::is_empty(file))
            reject_path(directory / name, "it exists and convc did not generate it; move it, or choose another output");
    }
}

std::vector<fs::path> install_files_atomically(const fs::path &source_directory, const std::vector<std::string> &names,
                                               const fs::path &directory,
                                               const std::vector<std::string> &previous_names) try {
    require_replaceable_files(directory, names, previous_names);
    const auto lock = defer_termination();
    fs::create_directories(directory);
    std::vector<fs::path> paths;
    std::deque<StagedFile> staged_files;
    for (const std::string &name : names) {
        const fs::path source = source_directory / name;
        const bool is_executable = (fs::status(source).permissions() & fs::perms::owner_exec) != fs::perms::none;
        staged_files.emplace_back(paths.emplace_back(directory / name), read_file(source), is_executable);
    }
    for (const std::string &name : previous_names)
        if (!std::ranges::contains(names, name)) fs::remove(directory / name);
    for (StagedFile &file : staged_files) file.commit();
    return paths;
} catch (const std::system_error &error) {
    reject_path(directory, error.code().message());
}

}  // namespace convc
