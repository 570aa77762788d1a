// The Windows and macOS branches of runtime/isa_detection.cpp, compiled on Linux against mock system headers.
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>

#include "emit/toolchain.h"
#include "support/files.h"
#include "support/process.h"
#include "target/targets.h"

namespace convc {
namespace {

// The mocks take their answers from the macros SUPPORTED_FEATURE and OS_RELEASE.
constexpr std::string_view mock_windows_header = R"(
typedef unsigned DWORD;
inline bool IsProcessorFeaturePresent(DWORD feature) { return feature == SUPPORTED_FEATURE; }
)";
constexpr std::string_view mock_sysctl_header = R"(
#include <string.h>
inline int sysctlbyname(const char *name, void *value, size_t *size, void *, size_t) {
    if (strcmp(name, "kern.osrelease") == 0) {
        strncpy(static_cast<char *>(value), OS_RELEASE, *size);
        return 0;
    }
    if (strcmp(name, SUPPORTED_FEATURE) != 0) return -1;
    *static_cast<int *>(value) = 1;
    return 0;
}
)";
constexpr std::string_view program_source = R"(
#include <stdio.h>
#include "runtime/isa_detection.cpp"
int main() { return printf("%d", convc::cpu_supports_isa(ISA_INDEX)) < 0; }
)";

/// Runs the detection with the preprocessor definitions in `flags`, natively or under qemu.
bool detect_isa(std::string_view isa_name, const std::vector<std::string> &flags) {
    const Isa &isa = get_isa_by_name(isa_name);
    const TemporaryDirectory directory;
    std::filesystem::create_directory(directory.path() / "sys");
    write_file(directory.path() / "windows.h", mock_windows_header);
    write_file(directory.path() / "sys/sysctl.h", mock_sysctl_header);
    write_file(directory.path() / "main.cpp", program_source);

    const std::string arch = get_gnu_arch_name(isa.arch);
    std::vector<std::string> command = {arch + "-linux-gnu-g++",
                                        "-std=c++20",
                                        "-Wall",
                                        "-Wextra",
                                        "-Werror",
                                        "-static",
                                        "-I.",
                                        "-iquote",
                                        CONVC_SOURCE_DIR,
                                        "-DISA_INDEX=" + std::to_string(get_runtime_isa_index(isa)),
                                        "main.cpp",
                                        "-o",
                                        "main"};
    command.append_range(flags);
    run_program(command, directory.path());
    command = {directory.path() / "main"};
    if (isa.arch != get_host_isa().arch) command.insert(command.begin(), "qemu-" + arch);
    return run_program(command) == "1";
}

bool detect_isa_on_macos(std::string_view isa_name, const std::string &sysctl_name, const std::string &os_release) {
    return detect_isa(
        isa_name, {"-D__APPLE__", "-DSUPPORTED_FEATURE=\"" + sysctl_name + '"', "-DOS_RELEASE=\"" + os_release + '"'});
}

TEST(IsaDetection, QueriesTheArmDotProductOnWindows) {
    EXPECT_TRUE(detect_isa("arm64-dot", {"-D_WIN32", "-DSUPPORTED_FEATURE=43"}));
    EXPECT_FALSE(detect_isa("arm64-dot", {"-D_WIN32", "-DSUPPORTED_FEATURE=0"}));
    EXPECT_TRUE(detect_isa("arm64-neon", {"-D_WIN32", "-DSUPPORTED_FEATURE=0"}));
}

TEST(IsaDetection, QueriesTheArmDotProductOnMacos) {
    EXPECT_TRUE(detect_isa_on_macos("arm64-dot", "hw.optional.arm.FEAT_DotProd", "24.0.0"));
    EXPECT_FALSE(detect_isa_on_macos("arm64-dot", "none", "24.0.0"));
}

TEST(IsaDetection, QueriesTheKernelForAvx512OnMacos) {
    if (!host_supports_isa(get_isa_by_name("x86-64-avx512"))) GTEST_SKIP() << "needs a CPU with AVX-512";
    EXPECT_TRUE(detect_isa_on_macos("x86-64-avx512", "hw.optional.avx512f", "21.3.0"));
    EXPECT_TRUE(detect_isa_on_macos("x86-64-avx512", "hw.optional.avx512f", "22.1.0"));
    EXPECT_FALSE(detect_isa_on_macos("x86-64-avx512", "hw.optional.avx512f", "21.2.0"));
    EXPECT_FALSE(detect_isa_on_macos("x86-64-avx512", "none", "22.1.0"));
}

}  // namespace
}  // namespace convc
