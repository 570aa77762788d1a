// The files that emit_library writes: their names, reproducibility and atomic replacement.
#include <array>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include <gmock/gmock.h>

#include "tests/common/helpers.h"
#include "tests/emit/library_fixture.h"

namespace convc {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

TEST_F(Library, IsReproducible) {
    write_file(temporary_directory.path() / "net.txt",
               "a input=1x20x20x16 filters=16 kernel=3\nb input=1x9x9x3 filters=5 kernel=1\n");
    for (const char *output : {"first", "nested/second"})
        run_program({CONVC_TOOL, "generate", "--layers", "net.txt", "--target", std::string(get_host_cpu().arch),
                     "--shared", "-o", output},
                    temporary_directory.path());
    const auto files = read_directory(temporary_directory.path() / "first");
    EXPECT_THAT(files, ElementsAre(Key("libnet.a"), Key("libnet.so"), Key("net.h")));
    EXPECT_TRUE(files == read_directory(temporary_directory.path() / "nested/second"));
}

TEST_F(Library, IsUnchangedAfterAFailedGeneration) {
    const std::array new_layers = {make_planned_layer("conv", colour_layer)};
    EXPECT_THROW(emit_library(new_layers, {.directory = directory, .name = "conv", .compiler = {"false"}}),
                 std::runtime_error);
    EXPECT_FALSE(fs::exists(directory));

    generate_library(make_planned_layer("conv", grey_layer));
    fs::create_directory(directory / "libconv.so");
    const auto previous_contents = read_directory(directory);
    EXPECT_THROW(emit_library(new_layers, {.directory = directory, .name = "conv", .archiver = "false"}),
                 std::runtime_error);
    EXPECT_THAT(
        get_error_message([&] { emit_library(new_layers, {.directory = directory, .name = "conv", .shared = true}); }),
        HasSubstr("libconv.so"));
    EXPECT_THAT(get_error_message([&] {
                    emit_library(new_layers, {.directory = directory, .name = "conv", .archiver = "./absent"});
                }),
                HasSubstr("./absent"));
    EXPECT_THAT(get_error_message([&] { emit_library(new_layers, {directory / "conv.h/below", "conv"}); }),
                HasSubstr("is not a directory"));
    EXPECT_TRUE(read_directory(directory) == previous_contents);
}

TEST_F(Library, IsUnchangedAfterAKilledGeneration) {
    generate_library(make_planned_layer("conv", grey_layer));
    const auto previous_contents = read_directory(directory);
    const fs::path archiver_script = temporary_directory.path() / "killing_archiver";
    write_file(archiver_script, "#!/bin/sh\nar \"$@\" && kill -KILL $PPID\n");
    fs::permissions(archiver_script, fs::perms::owner_all);
    const auto generate_again = [&] {
        setenv("TMPDIR", temporary_directory.path().c_str(), 1);
        emit_library(std::array{make_planned_layer("conv", colour_layer)},
                     {.directory = directory, .name = "conv", .archiver = archiver_script});
        return std::string();
    };
    EXPECT_THAT([&] { run_in_child(generate_again); }, testing::ThrowsMessage<std::runtime_error>(HasSubstr("Killed")));
    EXPECT_TRUE(read_directory(directory) == previous_contents);
}

TEST(LibraryNames, AreRejectedIfInvalidOrColliding) {
    const auto get_error = [](const Strings &layers, const std::string &name, const std::string &prefix = "") {
        return get_error_message([&] { require_usable_names(layers, {"out", name, prefix}); });
    };
    EXPECT_NO_THROW(require_usable_names(Strings{"a", "a_run", "3x3"}, {"out", "3x3.net-1", "p"}));
    for (const std::string invalid_name : {"../up", "a b", "a*/b", "-o", "", "caf\xc3\xa9"}) {
        EXPECT_THAT(get_error({invalid_name}, "net"), HasSubstr("layer name")) << invalid_name;
        EXPECT_THAT(get_error({"a"}, invalid_name), HasSubstr("cannot name a library")) << invalid_name;
    }
    EXPECT_THAT(get_error({"a"}, "features"), HasSubstr("features.h would shadow"));
    EXPECT_THAT(get_error({"3x3"}, "net"), HasSubstr("layer name"));
    EXPECT_THAT(get_error({"a"}, "net", "x;"), HasSubstr("prefix"));
    EXPECT_THAT(get_error({"stem", "Stem"}, "net"), HasSubstr("STEM_WORKSPACE_BYTES"));
    EXPECT_THAT(get_error({"net_max"}, "net"), HasSubstr("NET_MAX_WORKSPACE_BYTES"));
}

}  // namespace
}  // namespace convc
