// Runs ahead-of-time libraries in tests/programs/guard_pages.c, and compares their output with the reference.
#include <gmock/gmock.h>

#include "emit/c_interface.h"
#include "execution/executor.h"
#include "io/npy.h"
#include "io/operand_files.h"
#include "planner/planner.h"
#include "spec/check.h"
#include "support/error.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"
#include "target/targets.h"
#include "tests/common/helpers.h"
#include "tests/common/libraries.h"

namespace convc {
namespace {

using testing::HasSubstr;

/// Empty for an instruction set that runs natively.
std::string get_emulated_cpu(const Isa &isa) {
    if (host_supports_isa(isa)) return "";
    if (isa.arch != "arm64") return "max";
    return isa.byte_dot == ByteDot::none ? core_without_dot_products : core_with_dot_products;
}

Buffer run_with_guard_pages(const PlannedKernel &kernel, const Operands &operands) {
    const TemporaryDirectory temporary_directory;
    const std::filesystem::path &directory = temporary_directory.path();
    const Layer &layer = kernel.problem.layer;
    const Isa &isa = kernel.problem.isa;
    emit_library(std::array{LibraryLayer{"conv", {kernel}}}, {directory, "conv"});
    write_file(
        directory / "layer.h",
        fmt::format("#include \"conv.h\"\n{}enum {{ INPUT_ELEMENT = {}, WEIGHT_ELEMENT = {}, OUTPUT_ELEMENT = {} }};\n",
                    make_untyped_wrappers("conv", layer, get_dynamic_sizes(operands.layer)),
                    get_element_bytes(layer.input_type), get_element_bytes(layer.weight_type),
                    get_element_bytes(layer.output_type)));
    link_c_program(directory, {get_test_program_path("guard_pages.c"), "libconv.a"}, isa.arch);

    Buffer output = make_poisoned_tensor(operands.layer, Tensor::output);
    const std::map<std::string, const Buffer *> files = {{"weights", &operands.weights},   {"bias", &operands.bias},
                                                         {"scale", &operands.scale},       {"input", &operands.input},
                                                         {"residual", &operands.residual}, {"output", &output}};
    for (const auto &[name, buffer] : files)
        write_file(directory / name, {reinterpret_cast<const char *>(buffer->data()), buffer->size_in_bytes()});
    EXPECT_THAT(run_main(directory, isa.arch, get_emulated_cpu(isa)), HasSubstr(fmt::format("ran {}\n", isa.name)));
    std::ranges::copy(read_file(directory / "output"), reinterpret_cast<char *>(output.data()));
    return output;
}

// Sizes and channel counts that leave a tail in every vector and tile, for each vectorised dimension and access
// pattern.
const Strings tail_layers = {
    "input=2x13x11x19 filters=21 kernel=3 padding=same bias=true activation=relu",
    "input=1x9x37x3 filters=1 kernel=3 bias=true",
    "input=1x17x19x3 filters=13 kernel=7 stride=2 padding=3",
    "input=3x5x7x23 filters=35 kernel=1 residual=true",
    "input=1x11x13x27 filters=27 groups=27 kernel=5 padding=same border=reflect",
    "input=1x10x9x12 filters=18 groups=3 kernel=3 dilation=2 padding=4",
    "input=2x5x9x21 filters=7 kernel=3 padding=same layout=nchw residual=after",
    "input=?x?x?x3 filters=3 groups=3 kernel=3 input_type=u8 output_type=u8 input_pitch=?x3 output_pitch=?x4",
    "input=1x?x?x18 filters=17 kernel=3 padding=same input_type=f16 input_pitch=24",
    "input=1x5x7x9 filters=5 kernel=4 stride=2 padding=1 transposed=true bias=true",
    "input=1x1x1x1 filters=1 kernel=3 padding=same",
    "input=1x9x11x19 filters=21 kernel=3 padding=same bias=true weight_type=i8 input_type=u8 output_type=u8",
    "input=1x13x15x3 filters=13 kernel=3 stride=2 weight_type=i8 input_type=i8 input_zero=-7 output_type=i32",
    "input=1x7x9x27 filters=27 groups=27 kernel=3 padding=same weight_type=i8 input_type=i8 output_type=i8",
    "input=1x5x7x38 filters=19 kernel=1 weight_type=bf16 input_type=bf16 output_type=bf16",
};

struct GuardPageCase {
    Isa isa;
    size_t layer_index;
};

std::vector<GuardPageCase> make_guard_page_cases() {
    std::vector<GuardPageCase> cases;
    for (const Isa &isa : get_all_isas()) {
        for (size_t index = 0; index < tail_layers.size(); ++index)
            if (!duplicates_previous_isa(isa, parse_layer(tail_layers[index]))) cases.push_back({isa, index});
    }
    return cases;
}

class GuardPages : public testing::TestWithParam<GuardPageCase> {};

TEST_P(GuardPages, DetectNoInvalidAccessInAnyAlgorithm) {
    const Isa &isa = GetParam().isa;
    const std::string &text = tail_layers[GetParam().layer_index];
    if (!can_run_isa(isa)) GTEST_SKIP() << "the host does not support " << isa.name;
    const Problem problem{parse_layer(text), isa, get_cpu_by_name(isa.generic_cpu), 3};
    const Operands operands = make_random_operands(problem.layer);
    const Reference reference = compute_reference(operands);
    for (const Plan &plan : find_best_of_each_algorithm(problem)) {
        SCOPED_TRACE(fmt::format("{} --target {} --plan '{}'", text, isa.name, to_string(plan)));
        try {
            const Comparison comparison = compare(reference, run_with_guard_pages({problem, plan}, operands));
            EXPECT_TRUE(comparison.passed()) << comparison.first_mismatch;
        } catch (const std::runtime_error &error) {
            ADD_FAILURE() << error.what();
        }
    }
}

INSTANTIATE_TEST_SUITE_P(, GuardPages, testing::ValuesIn(make_guard_page_cases()), [](const auto &info) {
    return make_test_name(fmt::format("{}_{}", info.param.isa.name, info.param.layer_index));
});

TEST(TrainedLayers, MatchPyTorchWithWinogradKernelsLinkedFromC) {
    for (const char *name : {"resnet18_64_channels", "resnet18_128_channels"}) {
        const std::filesystem::path directory = get_shared_directory() / "golden/trained" / name;
        if (!std::filesystem::exists(directory)) GTEST_SKIP() << "there is no " << directory;
        const LoadedLayer loaded =
            load_layer(split_lines(read_file(directory / "layer.txt")).front(),
                       {directory / "input.npy", directory / "weights.npy", directory / "bias.npy"});
        const PlannedKernel kernel = make_planned_layer(name, loaded.layer).kernels.front();
        EXPECT_EQ(kernel.plan.algorithm, "winograd");

        // The expected values are PyTorch's, and the error scales are the reference's.
        Reference expected = compute_reference(loaded.operands);
        const Buffer golden_output = decode_npy(read_file(directory / "expected.npy")).elements;
        ASSERT_EQ(golden_output.count(), expected.values.size());
        for (int64_t i = 0; i < golden_output.count(); ++i) expected.values[i] = golden_output.get(i);
        const Comparison comparison = compare(expected, run_with_guard_pages(kernel, loaded.operands));
        EXPECT_TRUE(comparison.passed()) << name << ": " << comparison.first_mismatch;
    }
}

}  // namespace
}  // namespace convc
