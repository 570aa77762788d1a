// Linking generated libraries into programs: symbols, dependencies and run-time dispatch.
#include <algorithm>
#include <array>
#include <dlfcn.h>
#include <stdexcept>
#include <vector>

#include <gmock/gmock.h>

#include "tests/emit/library_fixture.h"

namespace convc {
namespace {

using testing::AnyOf;
using testing::Contains;
using testing::Each;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

TEST_F(Library, LinksWithAnotherLibraryIntoOneCProgram) {
    link_two_libraries("host");
    EXPECT_THAT(run_main(directory), has_expected_output(get_host_isa().name));
    link_c_program(directory, {get_test_program_path("two_libraries.c"), "-Wl,--whole-archive", "libgrey.a",
                               "libcolour.a", "-Wl,--no-whole-archive"});
    EXPECT_THAT(run_main(directory), has_expected_output(get_host_isa().name));
}

TEST_F(Library, DispatchesOnX86CpuFeatures) {
    if (get_host_cpu().arch != "x86-64") GTEST_SKIP() << "needs a compiler for x86-64";
    link_two_libraries("x86-64");
    EXPECT_THAT(run_main(directory),
                has_expected_output(select_runnable_isa(parse_targets("x86-64-sse4,x86-64-avx2,x86-64-avx512")).name));
    EXPECT_THAT(run_main(directory, "x86-64", "Haswell"), has_expected_output("x86-64-avx2"));
    for (const char *cpu : {"Penryn", "Nehalem", "IvyBridge", "Haswell,-fma", "Haswell,-xsave"})
        EXPECT_THAT(run_main(directory, "x86-64", cpu), has_expected_output("x86-64-sse4")) << cpu;
    EXPECT_THAT(run_main(directory, "x86-64", "core2duo"), HasSubstr(convc_status_text(CONVC_UNSUPPORTED_CPU)));
}

TEST_F(Library, RunsOnArmCoresWithAndWithoutDotProducts) {
    link_two_libraries("arm64");
    for (const std::string &core : {core_without_dot_products, core_with_dot_products})
        EXPECT_THAT(run_main(directory, "arm64", core), has_expected_output("arm64-neon")) << core;
}

TEST_F(Library, DependsOnlyOnTheCLibrary) {
    const Layer gelu_layer =
        parse_layer("input=1x20x20x16 filters=16 kernel=3 activation=gelu input_type=f16 output_type=bf16");
    for (const std::string &arch : std::set<std::string>{std::string(get_host_cpu().arch), "arm64"}) {
        generate_library(make_planned_layer("smooth", gelu_layer, arch, 2));
        std::set<std::string> needed = list_symbols("libsmooth.a", "--undefined-only");
        for (const std::string &name : list_symbols("libsmooth.a", "--defined-only")) needed.erase(name);
        EXPECT_THAT(needed, Contains("pthread_create"));
        EXPECT_THAT(needed, Each(AnyOf(StartsWith("pthread_"), StartsWith("sched_"), "__sched_cpucount", "sysconf",
                                       "getauxval", "calloc", "free", "memcpy", "memset", "_GLOBAL_OFFSET_TABLE_")));
    }
}

TEST_F(Library, KeepsLayersWithTheSameNameDistinct) {
    constexpr std::string_view caller_template = R"(#include "{0}/conv.h"
float {0}(void) {{
    static char packed[CONV_PACKED_BYTES], workspace[CONV_WORKSPACE_BYTES];
    const float weight = 2, input = -3;
    float output = 1;
    return conv_pack(&weight, NULL, packed) || conv_run(&input, packed, &output, workspace, NULL) ? 1 : output;
}}
)";
    for (const std::string activation : {"none", "relu"}) {
        emit_library(std::array{make_planned_layer(
                         "conv", parse_layer("input=1x1x1x1 filters=1 kernel=1 activation=" + activation))},
                     {directory / activation, "conv"});
        write_file(directory / (activation + ".c"), fmt::format(caller_template, activation));
    }
    write_file(directory / "main.c", "#include <stdio.h>\nfloat none(void), relu(void);\n"
                                     "int main(void) { return printf(\"%g %g\", none(), relu()) < 0; }\n");
    link_c_program(directory, {"main.c", "none.c", "relu.c", "none/libconv.a", "relu/libconv.a"});
    EXPECT_EQ(run_main(directory), "-6 0");
    EXPECT_THROW(link_c_program(directory, {"main.c", "none.c", "relu.c", "none/libconv.a"}), std::runtime_error);
    EXPECT_THROW(link_c_program(directory, {"-include", "none/conv.h", "-c", "relu.c"}), std::runtime_error);
}

TEST_F(Library, SharesKernelsOfEqualLayersAndPrefixesEveryName) {
    const std::array layers = {make_planned_layer("first", grey_layer), make_planned_layer("second", grey_layer),
                               make_planned_layer("third", colour_layer)};
    emit_library(layers, {directory, "net", "my_"});
    const std::set<std::string> defined = list_symbols("libnet.a", "--extern-only");
    EXPECT_EQ(std::ranges::count_if(defined, [](const std::string &name) { return name.ends_with("_compute"); }), 2);
    EXPECT_THAT(defined, Contains("my_second_run"));

    const std::string header = read_file(directory / "net.h");
    EXPECT_THAT(header, HasSubstr("#define MY_NET_MAX_WORKSPACE_BYTES "));
    for (const std::string_view line : split_lines(header)) {
        if (line.starts_with("#define ")) {
            EXPECT_THAT(std::string(line), AnyOf(StartsWith("#define MY_"), "#define CONVC_COMMON_H"));
        }
    }
    run_program({"c++", "-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-x", "c++", "net.h"}, directory);
}

TEST_F(Library, ExportsPublicNamesAndArraysWhenShared) {
    const std::array<float, 9> ramp_values = {0, 1, 2, 3, 4, 5, 6, 7, 8};
    LibraryLayer layer = make_planned_layer("grey", grey_layer);
    layer.weights.assign(reinterpret_cast<const char *>(ramp_values.data()), sizeof ramp_values);
    emit_library({&layer, 1}, {.directory = directory, .name = "grey", .shared = true});
    EXPECT_THAT(run_program({"readelf", "--dynamic", "libgrey.so"}, directory),
                Not(AnyOf(HasSubstr("stdc++"), HasSubstr("gcc_s"))));

    void *library = dlopen((directory / "libgrey.so").c_str(), RTLD_NOW);
    ASSERT_TRUE(library) << dlerror();
    const auto pack = reinterpret_cast<int (*)(const void *, const void *, void *)>(dlsym(library, "grey_pack"));
    const auto run =
        reinterpret_cast<int (*)(const void *, const void *, void *, void *, void *)>(dlsym(library, "grey_run"));
    std::vector<char> packed(1 << 20), workspace(1 << 20);
    float output = 0;
    ASSERT_EQ(pack(dlsym(library, "grey_weights"), nullptr, packed.data()), CONVC_OK);
    ASSERT_EQ(run(ramp_values.data(), packed.data(), &output, workspace.data(), nullptr), CONVC_OK);
    EXPECT_EQ(output, 204);
}

}  // namespace
}  // namespace convc
