// An entry is a file that holds its full key, a checksum and the value. Comparing full keys detects hash collisions.
#include "support/cache.h"

#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <vector>

#include "support/error.h"
#include "support/files.h"
#include "support/hash.h"

namespace convc {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view extension = ".convc-entry";

std::string get_environment_variable(const char *name) {
    const char *value = std::getenv(name);
    return value ? value : "";
}

/// Hashes the executable. Shared libraries are identified by size and modification time, because Halide's is 160 MB.
std::string compute_build_identity() {
    std::string identity = compute_digest(read_file("/proc/self/exe")) + get_environment_variable("HL_LLVM_ARGS");
    const auto add_library = [](dl_phdr_info *library, size_t, void *text) {
        std::error_code not_found;
        const uintmax_t size = fs::file_size(library->dlpi_name, not_found);
        const auto modification_time = fs::last_write_time(library->dlpi_name, not_found).time_since_epoch().count();
        if (!not_found) *static_cast<std::string *>(text) += fmt::format(" {}:{}", size, modification_time);
        return 0;
    };
    dl_iterate_phdr(add_library, &identity);
    return identity;
}

std::optional<std::string> read_entry(const fs::path &path, std::string_view key) try {
    const std::string entry = read_file(path);
    const size_t value_offset = key.size() + compute_digest("").size();
    if (entry.size() < value_offset || !entry.starts_with(key)) return std::nullopt;
    std::string value = entry.substr(value_offset);
    if (!std::string_view(entry).substr(key.size()).starts_with(compute_digest(value))) return std::nullopt;
    return value;
} catch (const InputError &) {
    return std::nullopt;
}

}  // namespace

fs::path get_default_cache_directory() {
    if (fs::path configured = get_environment_variable("CONVC_CACHE"); !configured.empty()) return configured;
    if (const fs::path cache_home = get_environment_variable("XDG_CACHE_HOME"); cache_home.is_absolute())
        return cache_home / "convc";
    const fs::path home = get_environment_variable("HOME");
    return home.empty() ? home : home / ".cache/convc";
}

Cache::Cache(fs::path directory, uintmax_t limit) : directory_(std::move(directory)), limit_(limit) {}

std::string Cache::get(std::string_view key, const std::function<std::string()> &compute) {
    if (directory_.empty()) return compute();
    static const std::string build = compute_build_identity();
    const std::string full_key = fmt::format("{}\n{}\n{}", build, key.size(), key);
    const fs::path path = directory_ / compute_digest(full_key).append(extension);
    std::error_code ignored;
    if (std::optional<std::string> cached = read_entry(path, full_key)) {
        fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
        return std::move(*cached);
    }
    std::string value = compute();
    try {
        fs::create_directories(directory_);
        std::call_once(eviction_flag_, [this] { evict_entries(); });
        write_file(path, full_key + compute_digest(value) + value);
    } catch (const std::runtime_error &) {  // NOLINT(bugprone-empty-catch)
        // A failure to store the value only causes a later cache miss.
    }
    return value;
}

void Cache::evict_entries() const {
    std::vector<std::tuple<fs::file_time_type, uintmax_t, fs::path>> entries;
    std::error_code not_found;  // another process may be evicting concurrently
    for (const fs::directory_entry &entry : fs::directory_iterator(directory_)) {
        if (entry.path().extension() != extension) continue;
        const uintmax_t size = entry.file_size(not_found);
        if (!not_found) entries.emplace_back(entry.last_write_time(not_found), size, entry.path());
    }
    std::ranges::sort(entries, std::greater<>());
    uintmax_t total_bytes = 0;
    for (const auto &[access_time, size, path] : entries) {
        total_bytes += size;
        if (total_bytes > limit_) fs::remove(path, not_found);
    }
}

}  // namespace convc
