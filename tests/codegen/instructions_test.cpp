// A library may contain only instructions whose CPU features the runtime checks. Some instruction sets are compiled
// with a larger Halide target, so these tests inspect the machine code.
#include <map>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "emit/toolchain.h"
#include "planner/search.h"
#include "runtime/isa_table.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"
#include "target/targets.h"
#include "tests/common/kernel_test_case.h"
#include "tests/common/libraries.h"

namespace convc {
namespace {

using testing::ContainsRegex;

/// The features that the runtime checks for `isa`, as an -march value for GNU as.
std::string format_march(const Isa &isa) {
    using namespace cpu_feature;
    const std::map<uint32_t, std::string> extension_names = {{sse3, "sse3"},
                                                             {ssse3, "ssse3"},
                                                             {sse4_1, "sse4.1"},
                                                             {sse4_2, "sse4.2"},
                                                             {popcnt, "popcnt"},
                                                             {avx, "avx"},
                                                             {avx2, "avx2"},
                                                             {cpu_feature::fma, "fma"},
                                                             {f16c, "f16c"},
                                                             {bmi1, "bmi"},
                                                             {bmi2, "bmi2"},
                                                             {lzcnt, "lzcnt"},
                                                             {movbe, "movbe"},
                                                             {avx512f, "avx512f"},
                                                             {avx512cd, "avx512cd"},
                                                             {avx512bw, "avx512bw"},
                                                             {avx512dq, "avx512dq"},
                                                             {avx512vl, "avx512vl"},
                                                             {avx512_vnni, "avx512_vnni"},
                                                             {avx512_bf16, "avx512_bf16"},
                                                             {neon, "simd"},
                                                             {neon_dot_product, "dotprod"}};
    std::string march = isa.arch == "arm64" ? "armv8-a" : "generic64";
    // The assembler accepts the dot-product extension only with ARMv8.2.
    if ((isa.required_features & neon_dot_product) != 0) march = "armv8.2-a";
    for (const auto &[feature, name] : extension_names)
        if ((isa.required_features & feature) != 0) march += "+" + name;
    return march;
}

std::string get_binutils_name(const Isa &isa, const char *name) {
    return get_gnu_arch_name(isa.arch) + "-linux-gnu-" + name;
}

/// The instructions of a library's kernels, one per line, in a form that the assembler accepts.
std::string disassemble_kernels(const Isa &isa, const std::filesystem::path &library) {
    const std::string listing =
        run_program({get_binutils_name(isa, "objdump"), "-dz", "--no-addresses", "--no-show-raw-insn", library});
    std::string text;
    bool is_kernel_object = false;
    for (const std::string_view line : split_lines(listing)) {
        if (line.contains("file format")) is_kernel_object = line.starts_with("convc_kernel_");
        // Alignment NOPs are printed with more prefixes than the assembler accepts.
        if (!is_kernel_object || !line.starts_with('\t') || line.contains("nop")) continue;
        const size_t address = line.find('<');
        text += fmt::format("{}{}\n", line.substr(0, address), address == std::string_view::npos ? "" : ".");
    }
    return text;
}

/// Empty if the required features of `isa` cover every instruction in `assembly`.
std::string get_assembler_errors(const Isa &isa, const std::string &assembly) {
    const TemporaryDirectory temporary_directory;
    write_file(temporary_directory.path() / "code.s", assembly);
    try {
        run_program({get_binutils_name(isa, "as"), "-march=" + format_march(isa), "code.s"},
                    temporary_directory.path());
        return "";
    } catch (const std::runtime_error &error) {
        return std::string(error.what()).substr(0, 2000);
    }
}

// Few channels and NCHW need byte shuffles, and signed inputs byte shifts, for which LLVM could use VBMI and GFNI.
const Strings layers = {
    "input=1x14x14x64 filters=64 kernel=3 padding=same bias=true weight_type=i8 input_type=u8 output_type=u8",
    "input=1x9x9x70 filters=35 kernel=1 weight_type=i8 input_type=i8 output_type=i8 input_zero=-3 activation=relu",
    "input=1x33x33x3 filters=32 kernel=3 stride=2 padding=same weight_type=i8 input_type=i8 output_type=f32",
    "input=1x20x40x32 filters=2 kernel=3 weight_type=i8 input_type=u8 output_type=u8",
    "input=1x24x20x36 filters=32 kernel=3 groups=2 layout=nchw weight_type=i8 input_type=i8 output_type=u8",
    "input=1x14x14x48 filters=48 kernel=3 groups=48 padding=same weight_type=i8 input_type=u8 output_type=u8",
    "input=1x?x?x16 filters=16 kernel=4 stride=2 transposed=true weight_type=i8 input_type=u8 output_type=i32",
    "input=1x14x14x64 filters=64 kernel=1 weight_type=bf16 input_type=bf16 output_type=bf16 activation=gelu",
    "input=1x22x20x36 filters=18 kernel=3 layout=nchw weight_type=bf16 residual=true",
    "input=1x33x33x6 filters=32 kernel=3 stride=2 weight_type=bf16 input_type=u8 output_type=f16",
    "input=1x20x20x16 filters=16 kernel=3 padding=same activation=silu",
    "input=1x20x70x3 filters=3 groups=3 kernel=3 input_type=u8 output_type=u8",
};

const std::map<std::string_view, std::string> expected_multiplies = {{"x86-64-sse4", "\tpmaddwd"},
                                                                     {"x86-64-avx2", "vpmaddwd"},
                                                                     {"x86-64-avx512", "vpmaddwd"},
                                                                     {"x86-64-avx512-vnni", "vpdpbusd"},
                                                                     {"x86-64-avx512-bf16", "vdpbf16ps"},
                                                                     {"arm64-neon", "[su]m(ull|lal)"},
                                                                     {"arm64-dot", "[su]dot"}};

/// Selects the plan with the widest dot product, regardless of its estimated cost.
PlannedKernel plan_with_dot_products(const Layer &layer, const Isa &isa) {
    const Problem problem = make_problem(layer, isa);
    return {problem, std::ranges::max(find_candidates(problem), {}, [](const Candidate &candidate) {
                         return candidate.plan.dot;
                     }).plan};
}

class Instructions : public testing::TestWithParam<Isa> {};

TEST_P(Instructions, NeedOnlyTheRequiredCpuFeatures) {
    const Isa &isa = GetParam();
    std::vector<LibraryLayer> library;
    for (const std::string &text : layers) {
        if (const Layer layer = parse_layer(text); !duplicates_previous_isa(isa, layer))
            library.push_back({fmt::format("layer{}", library.size()), {plan_with_dot_products(layer, isa)}});
    }
    const TemporaryDirectory temporary_directory;
    emit_library(library, {temporary_directory.path(), "all"});
    const std::string assembly = disassemble_kernels(isa, temporary_directory.path() / "liball.a");
    EXPECT_EQ(get_assembler_errors(isa, assembly), "");
    EXPECT_TRUE(testing::Value(assembly, ContainsRegex(expected_multiplies.at(isa.name))));

    // Negative control: the assembler must reject the code for the previous instruction set.
    if (const Isa *previous_isa = get_previous_isa(isa)) {
        EXPECT_THAT(get_assembler_errors(*previous_isa, assembly),
                    ContainsRegex("not supported|does not support|bad register"));
    }
}

INSTANTIATE_TEST_SUITE_P(, Instructions, testing::ValuesIn(get_all_isas().begin(), get_all_isas().end()),
                         [](const auto &info) { return make_test_name(info.param.name); });

TEST(RedundantIsas, AreOmittedFromALibrary) {
    const auto get_isa_names = [](const std::string &keys, const std::string &arch) {
        Strings names;
        for (const PlannedKernel &kernel :
             make_planned_layer("", parse_layer("input=1x4x4x8 filters=8 kernel=1 " + keys), arch).kernels)
            names.emplace_back(kernel.problem.isa.name.substr(arch.size() + 1));
        return names;
    };
    const std::string i8_keys = "weight_type=i8 input_type=u8";
    EXPECT_EQ(get_isa_names("", "x86-64"), Strings({"sse4", "avx2", "avx512"}));
    EXPECT_EQ(get_isa_names(i8_keys, "x86-64"), Strings({"sse4", "avx2", "avx512", "avx512-vnni"}));
    EXPECT_EQ(get_isa_names("weight_type=bf16", "x86-64"), Strings({"sse4", "avx2", "avx512", "avx512-bf16"}));
    EXPECT_EQ(get_isa_names("", "arm64"), Strings({"neon"}));
    EXPECT_EQ(get_isa_names(i8_keys, "arm64"), Strings({"neon", "dot"}));
}

TEST(RedundantIsas, GenerateTheSameAssembly) {
    for (const std::string &text : {layers[1], layers[7], layers[10]}) {
        const Layer layer = parse_layer(text);
        const auto generate_assembly = [&](const Isa &isa) {
            const auto [problem, plan] = make_planned_layer("", layer, std::string(isa.name)).kernels.front();
            return run_in_child([problem = problem, plan = plan] { return format_assembly(problem, plan); });
        };
        for (const Isa &isa : get_all_isas()) {
            if (!duplicates_previous_isa(isa, layer)) continue;
            EXPECT_TRUE(generate_assembly(isa) == generate_assembly(*get_previous_isa(isa)))
                << text << " on " << isa.name;
        }
    }
}

}  // namespace
}  // namespace convc
