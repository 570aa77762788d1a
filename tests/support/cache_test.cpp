// The on-disk cache: hits, corrupt entries and eviction.
#include "support/cache.h"

#include <gtest/gtest.h>

#include "support/files.h"

namespace convc {
namespace {

namespace fs = std::filesystem;

class CacheTest : public testing::Test {
protected:
    /// Uses a new Cache, as each run of convc does.
    std::string get(const std::string &key, const std::string &value, uintmax_t limit = Cache::default_limit) {
        return Cache(directory, limit).get(key, [&] { return value; });
    }

    std::vector<fs::path> list_entries() const { return {fs::directory_iterator(directory), {}}; }

    TemporaryDirectory temporary;
    fs::path directory = temporary.path() / "new/cache";
};

TEST_F(CacheTest, StoresOneValuePerKey) {
    const std::string bytes("one\0two", 7);
    EXPECT_EQ(get("a", bytes), bytes);
    EXPECT_EQ(get("a", "recomputed"), bytes);
    EXPECT_EQ(get("b", "other"), "other");
}

TEST_F(CacheTest, RecomputesCorruptEntries) {
    get("key", "value");
    const fs::path file = list_entries().at(0);
    const std::string entry = read_file(file);
    for (const std::string &corrupt : {entry.substr(0, entry.size() - 1), entry + "x", "x" + entry, std::string()}) {
        write_file(file, corrupt);
        EXPECT_EQ(get("key", "fresh"), "fresh");
    }
}

TEST_F(CacheTest, ToleratesAnUnwritableDirectory) {
    write_file(temporary.path() / "new", "not a directory");
    EXPECT_EQ(get("key", "first"), "first");
    EXPECT_EQ(get("key", "second"), "second");
}

TEST_F(CacheTest, EvictsLruEntriesAboveSizeLimit) {
    const std::string large(10000, 'x');
    get("used", large);
    get("stale", large);
    write_file(directory / "notes.txt", large);
    for (const fs::path &file : list_entries()) last_write_time(file, last_write_time(file) - std::chrono::hours(1));
    get("used", "");
    get("new", "value", 15000);
    EXPECT_EQ(get("used", "recomputed"), large);
    EXPECT_EQ(get("stale", "recomputed"), "recomputed");
    EXPECT_TRUE(exists(directory / "notes.txt"));
}

}  // namespace
}  // namespace convc
