// Long sums keep the error bound when all their terms are equal, and so all round in the same direction.
#include <set>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "planner/search.h"
#include "spec/layer_text.h"
#include "target/targets.h"
#include "tests/common/kernel_test_case.h"

namespace convc {
namespace {

/// The input has `value` in every `period`-th column, and zeros between them.
KernelTestRun make_box_filter_run(const Layer &layer, double value, int period) {
    KernelTestRun run{fmt::format("equal weights on {} with period {}", value, period), make_random_operands(layer)};
    for (int index = 0; index < run.operands.input.count(); ++index)
        run.operands.input.set(index, index / layer.channels % period == 0 ? value : 0);
    for (int index = 0; index < run.operands.weights.count(); ++index)
        run.operands.weights.set(index, 1.0 * layer.filters / static_cast<double>(layer.weight_count()));
    return run;
}

class LongSums : public testing::TestWithParam<const char *> {};

TEST_P(LongSums, KeepBoundWithEachAlgorithmAndMicrokernel) {
    const Problem problem{parse_layer(GetParam()), get_host_isa(), get_cpu_by_name("zen5")};
    std::set<std::pair<std::string, VectorDim>> covered;
    std::vector<KernelTestCase> test_cases;
    for (const Candidate &candidate : find_candidates(problem)) {
        if (!covered.emplace(candidate.plan.algorithm, candidate.plan.vector_dim).second) continue;
        KernelTestCase &test_case = test_cases.emplace_back(PlannedKernel{problem, candidate.plan});
        for (const double value : {0.1, 0.7, 1.0, 77.0, 200.0, 255.0})
            for (const int period : {1, 2, 3, 4})
                test_case.runs.push_back(make_box_filter_run(problem.layer, value, period));
        test_case.runs.push_back(make_non_finite_run(problem.layer));
    }
    expect_matches_reference(test_cases);
}

INSTANTIATE_TEST_SUITE_P(, LongSums,
                         testing::Values("input=1x48x64x1 filters=1 kernel=41 padding=same",
                                         "input=1x1x16400x1 filters=1 kernel=1x16384",
                                         "input=1x256x258x1 filters=1 kernel=256",
                                         "input=1x2x3x6000 filters=16 kernel=1",
                                         "input=1x8x8x600 filters=16 kernel=3 padding=same"));

}  // namespace
}  // namespace convc
