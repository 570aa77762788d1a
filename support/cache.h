// An on-disk cache of compiled objects, so that an unchanged layer is not recompiled.
#pragma once

#include <filesystem>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

namespace convc {

/// $CONVC_CACHE, else convc/ in the user's cache directory. Empty if there is no home directory.
std::filesystem::path get_default_cache_directory();

/// Threads and processes may share a directory. A corrupt entry or an unwritable directory only causes cache misses.
class Cache {
public:
    static constexpr uintmax_t default_limit = uintmax_t{256} << 20;

    /// An empty `directory` disables caching. Above `limit` bytes, the least recently used entries are evicted.
    explicit Cache(std::filesystem::path directory, uintmax_t limit = default_limit);

    /// Returns the cached value for `key`, or else calls `compute` and stores its result. `key` must cover every input
    /// of `compute`, except the builds of convc and its shared libraries, which the cache adds.
    std::string get(std::string_view key, const std::function<std::string()> &compute);

private:
    void evict_entries() const;

    std::filesystem::path directory_;
    uintmax_t limit_;
    std::once_flag eviction_flag_;
};

}  // namespace convc
