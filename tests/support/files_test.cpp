// Atomic writes, path comparison, and installing generated files.
#include "support/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <gmock/gmock.h>

#include "support/install_files.h"
#include "tests/common/helpers.h"

namespace convc {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class Files : public testing::Test {
protected:
    TemporaryDirectory source, destination;
    const fs::path &directory = destination.path();
    const fs::path file = directory / "file";
};

TEST_F(Files, RewritingPreservesTheMode) {
    write_file(file, "old");
    write_file(source.path() / "file", "installed");
    for (const auto mode : {fs::perms{0600}, fs::perms{0666}, fs::perms{0750}}) {
        permissions(file, mode);
        write_file(file, "written");
        EXPECT_EQ(status(file).permissions(), mode);
        install_files_atomically(source.path(), {"file"}, directory, {"file"});
        EXPECT_EQ(status(file).permissions(), mode);
        EXPECT_EQ(read_file(file), "installed");
    }
    EXPECT_THAT(list_directory(directory), ElementsAre("file"));
}

TEST_F(Files, NewFilesFollowTheUmaskAndKeepTheExecutableBit) {
    write_file(source.path() / "program", "");
    permissions(source.path() / "program", fs::perms::owner_all);
    const mode_t original_umask = umask(027);
    write_file(file, "");
    install_files_atomically(source.path(), {"program"}, directory, {});
    umask(original_umask);
    EXPECT_EQ(status(file).permissions(), fs::perms{0640});
    EXPECT_EQ(status(directory / "program").permissions(), fs::perms{0750});
}

TEST_F(Files, RejectsAWriteProtectedFile) {
    if (geteuid() == 0) GTEST_SKIP() << "root may write any file";
    write_file(file, "old");
    permissions(file, fs::perms::owner_read);
    EXPECT_THAT(get_error_message([&] { write_file(file, "new"); }), HasSubstr("Permission denied"));
    EXPECT_EQ(read_file(file), "old");
}

TEST_F(Files, WritesThroughSymbolicLinks) {
    fs::create_symlink("file", directory / "link");
    write_file(directory / "link", "through a dangling link");
    EXPECT_EQ(read_file(file), "through a dangling link");
    write_file(source.path() / "link", "installed");
    install_files_atomically(source.path(), {"link"}, directory, {"link"});
    EXPECT_EQ(read_file(file), "installed");
    EXPECT_TRUE(is_symlink(directory / "link"));

    fs::create_symlink("loop", directory / "loop");
    EXPECT_THAT(get_error_message([&] { write_file(directory / "loop", ""); }), HasSubstr("symbolic links"));
}

TEST_F(Files, WritesAFileWithTheLongestName) {
    const fs::path path = directory / std::string(255, 'n');
    write_file(path, "contents");
    EXPECT_EQ(read_file(path), "contents");
}

TEST_F(Files, IsSameFileSeesThroughLinksAndRelativeComponents) {
    write_file(file, "contents");
    write_file(directory / "copy", "contents");
    fs::create_symlink("file", directory / "symbolic");
    fs::create_hard_link(file, directory / "hard");
    fs::create_directory_symlink(".", directory / "here");
    for (const char *alias : {"./file", "symbolic", "hard", "here/here/file", "absent/../file", "absent/../symbolic"})
        EXPECT_TRUE(is_same_file(directory / alias, file)) << alias;
    EXPECT_TRUE(is_same_file(directory / "here/new", directory / "new"));
    EXPECT_FALSE(is_same_file(directory / "copy", file));
    EXPECT_FALSE(is_same_file("/dev/null", "/dev/null"));
}

TEST_F(Files, InstallReplacesAndRemovesOnlyPreviousOutputs) {
    for (const char *name : {"empty", "file", "previous"}) write_file(source.path() / name, "new");
    for (const char *name : {"file", "previous", "stale"}) write_file(directory / name, "old");
    write_file(directory / "empty", "");
    const auto install = [&](const std::vector<std::string> &names) {
        install_files_atomically(source.path(), names, directory, {"previous", "stale"});
    };
    EXPECT_THAT(get_error_message([&] { install({"previous", "file"}); }), HasSubstr("convc did not generate it"));
    EXPECT_THAT(get_error_message([&] { install({"previous", "absent"}); }), HasSubstr("absent"));
    EXPECT_THAT(list_directory(directory), ElementsAre("empty", "file", "previous", "stale"));
    EXPECT_EQ(read_file(directory / "previous"), "old");

    install({"empty", "previous"});
    EXPECT_THAT(list_directory(directory), ElementsAre("empty", "file", "previous"));
    EXPECT_EQ(read_file(directory / "empty") + read_file(file) + read_file(directory / "previous"), "newoldnew");
}

}  // namespace
}  // namespace convc
