// Winograd keeps the error bound on ill-conditioned data, and takes no fallback on ordinary data.
#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "execution/fallback_count.h"
#include "generators/winograd/error_model.h"
#include "planner/planner.h"
#include "schedules/winograd/winograd.h"
#include "spec/layer_text.h"
#include "target/targets.h"
#include "tests/common/helpers.h"
#include "tests/common/kernel_test_case.h"

namespace convc {
namespace {

/// On random data, errors stay well inside the bound.
constexpr double random_data_tolerance = 4e-6;

double get_plan_error(const Problem &problem, const Plan &plan) {
    return get_expected_error(KernelConfig(problem, plan, get_tile_shape(plan)).geometry);
}

/// Of the Winograd plans that the search offers, the fastest and the one with the largest expected error.
std::vector<Plan> find_winograd_plans(const Problem &problem) {
    std::vector<Plan> plans;
    for (const Candidate &candidate : find_best_of_each_variant(problem))
        if (candidate.plan.algorithm == winograd_algorithm.name) plans.push_back(candidate.plan);
    if (plans.empty()) return {};
    const Plan least_accurate =
        std::ranges::max(plans, {}, [&](const Plan &plan) { return get_plan_error(problem, plan); });
    if (least_accurate == plans.front()) return {least_accurate};
    return {plans.front(), least_accurate};
}

std::vector<KernelTestRun> make_ill_conditioned_runs(const Layer &layer) {
    Rng rng(1);
    std::vector<KernelTestRun> runs;
    for (const Distribution &input : get_input_distributions())
        for (const Distribution &weights : get_weight_distributions())
            runs.push_back(make_ill_conditioned_run(layer, input, weights, rng));
    return runs;
}

/// Uniform, normal, rectified normal and zero inputs.
std::vector<KernelTestRun> make_ordinary_runs(const Layer &layer) {
    const KernelTestRun uniform{"uniform input", make_random_operands(layer), random_data_tolerance, false, true};
    std::vector<KernelTestRun> runs{uniform};
    Rng rng(1);
    for (const auto &[label, low, high] :
         {std::tuple{"normal input", -1e9, 1e9}, {"ReLU input", 0, 1e9}, {"zero input", 0, 0}}) {
        KernelTestRun &run = runs.emplace_back(uniform);
        run.label = label;
        for (int64_t index = 0; index < run.operands.input.count(); ++index)
            run.operands.input.set(index, std::clamp(draw_normal(rng), low, high));
    }
    return runs;
}

class WinogradLayer : public testing::TestWithParam<const char *> {};

TEST_P(WinogradLayer, KeepsBoundAndFallsBackOnlyOnIllConditionedData) {
    const Problem problem = make_problem(parse_layer(GetParam()), get_host_isa());
    std::vector<KernelTestRun> runs = make_ordinary_runs(problem.layer);
    runs.append_range(make_ill_conditioned_runs(problem.layer));
    std::vector<KernelTestCase> test_cases;
    for (const Plan &plan : find_winograd_plans(problem)) test_cases.push_back({{problem, plan}, runs});
    ASSERT_FALSE(test_cases.empty());
    expect_matches_reference(test_cases);
}

INSTANTIATE_TEST_SUITE_P(Winograd, WinogradLayer,
                         testing::Values("input=2x21x25x64 filters=16 kernel=3 padding=same",
                                         "input=1x12x12x512 filters=16 kernel=3 padding=same",
                                         "input=1x32x20x21 filters=16 kernel=3 layout=nchw",
                                         "input=1x57x50x3 filters=16 kernel=3 padding=same border=circular",
                                         "input=1x64x64x3 filters=16 kernel=7 stride=2 padding=3",
                                         "input=1x22x22x32 filters=16 kernel=5 padding=same",
                                         "input=1x27x27x32 filters=16 kernel=3 dilation=2 padding=same",
                                         "input=1x12x34x64 filters=16 kernel=1x7 padding=same",
                                         "input=1x15x15x32 filters=16 kernel=4 stride=2 padding=1 transposed=true",
                                         "input=1x30x30x32 filters=32 kernel=3 padding=same groups=32",
                                         "input=1x30x30x16 filters=16 kernel=7 padding=same groups=16",
                                         "input=1x90x90x1 filters=1 kernel=11 padding=same"));

/// A tuning record may hold a larger tile than the search offers.
TEST(Winograd, LargestLegalTileKeepsBound) {
    const Problem problem =
        make_problem(parse_layer("input=1x24x24x64 filters=16 kernel=3 padding=same"), get_host_isa());
    const Plan plan = parse_plan("winograd tile=4x8 taps=3x3 registers=1x6x1 block=1x2x3 slice=16 finish=6");
    ASSERT_GT(get_plan_error(problem, plan), 2 * get_plan_error(problem, find_winograd_plans(problem).back()));
    expect_matches_reference(std::vector<KernelTestCase>{{{problem, plan}, make_ill_conditioned_runs(problem.layer)}});
}

TEST(Winograd, OutlierSendsOnlyItsBlocksToFallback) {
    const Problem problem =
        make_problem(parse_layer("input=1x64x64x16 filters=16 kernel=3 padding=same"), get_host_isa());
    const auto kernel =
        jit_compile(problem, parse_plan("winograd tile=4x4 taps=3x3 registers=1x4x1 block=1x4x4 slice=16 finish=4"));
    Operands operands = make_random_operands(problem.layer);
    operands.input.set(get_offset(problem.layer.strides(Tensor::input), {0, 24, 24}, 3), -1e30);
    const FallbackCount count = count_fallback_blocks(problem, *kernel, operands);
    EXPECT_EQ(count.block_count, 16);
    EXPECT_EQ(count.fallback_block_count, 1);
}

TEST(Winograd, TrainedLayersKeepBoundWithoutFallback) {
    const std::filesystem::path directory = get_shared_directory() / "golden/trained";
    if (!exists(directory)) GTEST_SKIP() << "no ../shared/golden";
    std::vector<KernelTestCase> test_cases;
    for (const auto &entry : std::filesystem::directory_iterator(directory)) {
        const Operands operands = load_golden_operands(entry.path());
        const Problem problem = make_problem(operands.layer, get_host_isa());
        for (const Plan &plan : find_winograd_plans(problem))
            test_cases.push_back({{problem, plan},
                                  {{.label = "trained", .operands = operands, .forbids_fallback = true}},
                                  entry.path()});
    }
    ASSERT_FALSE(test_cases.empty());
    expect_matches_reference(test_cases);
}

/// The last block has fewer rows of interleaved tiles than the others, and its bounds must still cover them.
TEST(Winograd, BoundsHoldAtEveryDynamicHeight) {
    const Layer layer = parse_layer("input=1x?x37x16 filters=16 kernel=5 stride=2 dilation=3x2 padding=same");
    const Problem problem = make_problem(layer, get_host_isa());
    std::vector<KernelTestRun> runs;
    for (int height = 1; height <= 60; ++height)
        runs.push_back(
            {fmt::format("height {}", height), make_random_operands(bind_dynamic_dims(layer, 1, height, 37))});
    std::vector<Plan> plans = find_winograd_plans(problem);
    plans.push_back(parse_plan("winograd tile=4x5 taps=3x5 registers=1x4x1 block=1x3x4 slice=16 finish=4"));
    std::vector<KernelTestCase> test_cases;
    test_cases.reserve(plans.size());
    for (const Plan &plan : plans) test_cases.push_back({{problem, plan}, runs});
    expect_matches_reference(test_cases);
}

TEST(Winograd, NonFiniteInputsReachOnlyTheirWindows) {
    std::vector<KernelTestCase> test_cases;
    for (const char *keys : {"kernel=3", "kernel=3 activation=relu", "kernel=5 stride=2 activation=relu6",
                             "kernel=3 dilation=2 groups=16 activation=relu residual=true",
                             "kernel=3 stride=2 transposed=true activation=relu"}) {
        const Layer layer = parse_layer(fmt::format("input=2x19x21x16 filters=16 padding=same bias=true {}", keys));
        const Problem problem = make_problem(layer, get_host_isa());
        const std::vector<Plan> plans = find_winograd_plans(problem);
        ASSERT_FALSE(plans.empty()) << keys;
        test_cases.push_back({{problem, plans.back()}, {make_non_finite_run(layer, 1), make_non_finite_run(layer, 2)}});
    }
    expect_matches_reference(test_cases);
}

}  // namespace
}  // namespace convc
