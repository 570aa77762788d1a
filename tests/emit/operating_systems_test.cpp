// Libraries for Android, macOS and Windows: object formats, the ABI, and the runtime as source.
#include <array>
#include <map>
#include <string>

#include <gmock/gmock.h>

#include "tests/emit/library_fixture.h"

namespace convc {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Key;

TEST_F(Library, UsesTheSystemsObjectFormatAndEmitsTheRuntimeAsSource) {
    const std::map<OperatingSystem, std::string> formats = {{OperatingSystem::android, "elf64-littleaarch64"},
                                                            {OperatingSystem::macos, "mach-o arm64"},
                                                            {OperatingSystem::windows, "coff-arm64"}};
    for (const auto &[system, format] : formats) {
        emit_library(std::array{make_planned_layer("grey", grey_layer, "arm64")},
                     {.directory = directory, .name = "grey", .system = system});
        EXPECT_THAT(read_directory(directory), ElementsAre(Key("grey.h"), Key("grey_runtime.cpp"), Key("libgrey.a")));
        EXPECT_THAT(run_program({"llvm-objdump", "--section-headers", "libgrey.a"}, directory), HasSubstr(format));
    }
}

TEST_F(Library, LeavesTheArm64PlatformRegisterUnusedWhereItIsReserved) {
    const std::array layers = {
        make_planned_layer("f32", parse_layer("input=1x28x28x32 filters=32 kernel=3 padding=same"), "arm64", 2),
        make_planned_layer("i8", parse_layer("input=1x?x?x32 filters=32 kernel=3 weight_type=i8 input_type=u8"),
                           "arm64-dot")};
    const auto uses_x18 = [&](OperatingSystem system, const Strings &compiler) {
        emit_library(layers, {.directory = directory, .name = "net", .system = system, .compiler = compiler});
        const std::string listing = run_program({"llvm-objdump", "--disassemble", "libnet.a"}, directory);
        EXPECT_TRUE(listing.contains("fmla"));
        return testing::Value(listing, testing::ContainsRegex("[[:space:][][xw]18"));
    };
    EXPECT_TRUE(uses_x18(OperatingSystem::gnu_linux, {}));
    EXPECT_FALSE(uses_x18(OperatingSystem::android, {"aarch64-linux-gnu-g++"}));
    EXPECT_FALSE(uses_x18(OperatingSystem::macos, {}));
    EXPECT_FALSE(uses_x18(OperatingSystem::windows, {}));
    EXPECT_THAT(read_file(directory / "net.h"), HasSubstr("-ffixed-x18 -c net_runtime.cpp"));
}

// Only Android's objects are ELF, so only they can be linked and run on Linux.
TEST_F(Library, RunsWithTheRuntimeCompiledFromSource) {
    for (const auto &[name, layer] : std::map<std::string, Layer>{{"grey", grey_layer}, {"colour", colour_layer}}) {
        emit_library(std::array{make_planned_layer(name, layer, "arm64-neon")},
                     {.directory = directory, .name = name, .system = OperatingSystem::android});
        run_program({"aarch64-linux-gnu-g++", "-std=c++20", "-O2", "-Wall", "-Werror", "-fno-exceptions", "-c",
                     name + "_runtime.cpp"},
                    directory);
    }
    link_c_program(
        directory,
        {get_test_program_path("two_libraries.c"), "grey_runtime.o", "colour_runtime.o", "libgrey.a", "libcolour.a"},
        "arm64");
    EXPECT_THAT(run_main(directory, "arm64", "max"), has_expected_output("arm64-neon"));
}

}  // namespace
}  // namespace convc
