// Compares the reference and the kernels with the outputs of TensorFlow, PyTorch, ONNX Runtime and OpenCV in
// ../shared/golden.
#include <algorithm>
#include <deque>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "execution/runner.h"
#include "io/npy.h"
#include "spec/check.h"
#include "spec/layer_text.h"
#include "support/files.h"
#include "target/targets.h"
#include "tests/common/helpers.h"
#include "tests/common/libraries.h"

namespace convc {
namespace {

std::vector<std::filesystem::path> find_case_directories() {
    std::vector<std::filesystem::path> directories;
    for (const auto &entry : std::filesystem::recursive_directory_iterator(get_shared_directory() / "golden")) {
        if (entry.path().filename() == "layer.txt") directories.push_back(entry.path().parent_path());
    }
    std::ranges::sort(directories);
    return directories;
}

struct GoldenCase {
    explicit GoldenCase(const std::filesystem::path &directory)
        : name(directory.string()), operands(load_golden_operands(directory)),
          expected(decode_npy(read_file(directory / "expected.npy")).elements) {}

    /// Outputs that are not f32 sums must be equal.
    void expect_matched_by(const Buffer &output) const {
        const Layer &layer = operands.layer;
        Reference golden = compute_reference(operands);
        auto value = golden.values.begin();
        for (const int64_t offset : get_output_offsets(golden)) *value++ = expected.get(offset);
        const Comparison comparison = compare(golden, output, layer.output_type == ElementType::f32 ? error_bound : 0);
        EXPECT_TRUE(comparison.passed()) << name << "\n" << to_string(layer) << "\n" << comparison.first_mismatch;
    }

    /// The element offset of each of the reference's values.
    static std::vector<int64_t> get_output_offsets(const Reference &exact) {
        const Strides strides = exact.layer.strides(Tensor::output);
        std::vector<int64_t> result;
        for (const Pixel &pixel : exact.pixels) {
            for (int filter = 0; filter < exact.layer.filters; ++filter)
                result.push_back(get_offset(strides, pixel, filter));
        }
        return result;
    }

    std::string name;
    Operands operands;
    Buffer expected;
};

class Golden : public testing::Test {
protected:
    void SetUp() override {
        if (!exists(get_shared_directory() / "golden")) GTEST_SKIP() << "no ../shared/golden";
    }
};

TEST_F(Golden, ReferenceMatchesEveryCase) {
    const std::vector<std::filesystem::path> directories = find_case_directories();
    ASSERT_FALSE(directories.empty());
    for (const std::filesystem::path &directory : directories) {
        const GoldenCase golden(directory);
        const Reference exact = compute_reference(golden.operands);
        Buffer output = make_poisoned_tensor(exact.layer, Tensor::output);
        auto value = exact.values.begin();
        for (const int64_t offset : GoldenCase::get_output_offsets(exact)) output.set(offset, *value++);
        golden.expect_matched_by(output);
    }
}

/// The cases are split into shards, which ctest runs in parallel.
constexpr int shard_count = 4;

struct Shard {
    std::string target;
    int index;
};

std::vector<Shard> make_shards(const std::vector<std::string_view> &targets) {
    std::vector<Shard> result;
    for (const std::string_view target : targets) {
        for (int index = 0; index < shard_count; ++index) result.push_back({std::string(target), index});
    }
    return result;
}

std::vector<std::string_view> get_host_isa_names() {
    std::vector<std::string_view> names;
    for (const Isa &isa : get_all_isas())
        if (host_supports_isa(isa)) names.push_back(isa.name);
    return names;
}

std::string get_shard_name(const testing::TestParamInfo<Shard> &info) {
    return make_test_name(fmt::format("{}_{}", info.param.target, info.param.index));
}

struct PlannedCase {
    GoldenCase golden;
    std::vector<PlannedKernel> kernels;  // one for each ISA of the target
};

std::vector<PlannedCase> plan_cases(const Shard &shard) {
    const std::vector<std::filesystem::path> directories = find_case_directories();
    std::vector<PlannedCase> cases;
    for (size_t index = shard.index; index < directories.size(); index += shard_count) {
        const GoldenCase golden(directories[index]);
        const Layer &layer = golden.operands.layer;
        if (!duplicates_previous_isa(parse_targets(shard.target).front(), layer))
            cases.push_back({golden, make_planned_layer("", layer, shard.target).kernels});
    }
    return cases;
}

class GoldenKernels : public Golden, public testing::WithParamInterface<Shard> {};

TEST_P(GoldenKernels, Match) {
    const std::vector<PlannedCase> cases = plan_cases(GetParam());
    if (cases.empty()) GTEST_SKIP() << "these cases use nothing that the ISA adds";
    std::vector<Call> calls;
    calls.reserve(cases.size());
    for (const PlannedCase &planned : cases) calls.push_back({planned.kernels.front(), &planned.golden.operands});
    const std::vector<Buffer> outputs = run_calls(calls);
    for (size_t index = 0; index < calls.size(); ++index) {
        SCOPED_TRACE(to_string(calls[index].kernel.plan));
        cases[index].golden.expect_matched_by(outputs[index]);
    }
}

INSTANTIATE_TEST_SUITE_P(EveryIsa, GoldenKernels, testing::ValuesIn(make_shards(get_host_isa_names())), get_shard_name);

class GoldenLibraries : public GoldenKernels {};

TEST_P(GoldenLibraries, MatchWithAndWithoutDotProducts) {
    const std::vector<PlannedCase> cases = plan_cases(GetParam());
    ASSERT_FALSE(cases.empty());
    const std::array cores{core_without_dot_products, core_with_dot_products};
    std::deque<Buffer> outputs;
    std::vector<EmulatedRun> runs;
    for (const PlannedCase &planned : cases) {
        for (const std::string &core : cores)
            runs.emplace_back(make_emulated_run(planned.kernels, planned.golden.operands, outputs.emplace_back())).cpu =
                core;
    }
    const std::vector<std::string> isas = run_emulated(runs);
    for (size_t index = 0; index < runs.size(); ++index) {
        SCOPED_TRACE(runs[index].cpu);
        const GoldenCase &golden = cases[index / cores.size()].golden;
        const bool uses_dot_product = golden.operands.layer.is_quantized() && runs[index].cpu == core_with_dot_products;
        EXPECT_EQ(isas[index], uses_dot_product ? "arm64-dot" : "arm64-neon") << golden.name;
        golden.expect_matched_by(outputs[index]);
    }
}

INSTANTIATE_TEST_SUITE_P(Emulated, GoldenLibraries, testing::ValuesIn(make_shards({"arm64"})), get_shard_name);

}  // namespace
}  // namespace convc
