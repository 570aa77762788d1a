// Paired products keep the error bound on ill-conditioned data, and take no fallback on ordinary data.
#include <gmock/gmock.h>

#include "planner/search.h"
#include "spec/layer_text.h"
#include "target/targets.h"
#include "tests/common/kernel_test_case.h"

namespace convc {
namespace {

/// The CPU has the separate adders for which the search offers the algorithm.
PlannedKernel plan_paired_kernel(const char *layer_text) {
    Problem problem{parse_layer(layer_text), get_host_isa(), get_cpu_by_name("zen5")};
    for (const Candidate &candidate : find_candidates(problem))
        if (candidate.plan.algorithm == "paired") return {problem, candidate.plan};
    throw std::runtime_error(std::string("no paired plan for ") + layer_text);
}

TEST(Paired, KeepsBoundAndFallsBackOnlyOnIllConditionedData) {
    std::vector<KernelTestCase> test_cases;
    for (const char *layer_text :
         {"input=1x9x9x256 filters=32 kernel=1 bias=true", "input=3x8x8x65 filters=17 kernel=1",
          "input=3x9x11x96 filters=32 kernel=1 stride=2 residual=true"}) {
        KernelTestCase &test_case = test_cases.emplace_back(plan_paired_kernel(layer_text));
        const Layer &layer = test_case.kernel.problem.layer;
        test_case.runs = {{.label = "uniform input", .operands = make_random_operands(layer), .forbids_fallback = true},
                          make_non_finite_run(layer)};
        Rng rng(1);
        for (const Distribution &input : get_input_distributions())
            for (const Distribution &weights : get_weight_distributions())
                test_case.runs.push_back(make_ill_conditioned_run(layer, input, weights, rng));
    }
    expect_matches_reference(test_cases);
}

TEST(Paired, BlockThatSpansImagesKeepsBoundOfEach) {
    const Problem problem = make_problem(parse_layer("input=2x3x3x96 filters=16 kernel=1"), get_host_isa());
    KernelTestRun run{"a large image, and a sparse one that meets zero weights", make_random_operands(problem.layer)};
    for (int index = 0; index < run.operands.input.count(); ++index)
        if (index < 9 * 96 || index % 96 == 0)
            run.operands.input.set(index, run.operands.input.get(index) * (index < 9 * 96 ? 1e5 : 1e4));
    for (int filter = 0; filter < 16; ++filter) run.operands.weights.set(filter, 0);
    const Plan plan = parse_plan("direct paired=true registers=1x3x1 block=1x1x18 slice=16 finish=3");
    expect_matches_reference(std::vector<KernelTestCase>{{{problem, plan}, {run}}});
}

TEST(Paired, IsWrittenAsKeyOfDirect) {
    const std::string text = "direct lanes=filters paired=true registers=1x3x1 block=1x1x18 slice=16 finish=3";
    EXPECT_EQ(parse_plan(text).algorithm, "paired");
    EXPECT_EQ(to_string(parse_plan(text)), text);
    EXPECT_EQ(parse_plan("direct paired=false").algorithm, "direct");
}

}  // namespace
}  // namespace convc
