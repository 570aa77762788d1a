// What holds for the plans that the search offers.
#include <cmath>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "codegen/compile.h"
#include "spec/layer_text.h"
#include "tests/common/kernel_test_case.h"
#include "tests/common/libraries.h"

namespace convc {
namespace {

TEST(Search, SelectsLocalMinimumAmongLegalPlans) {
    Rng rng(1);
    for (int count = 0; count < 40; ++count) {
        const Layer layer = make_random_layer(rng);
        const Isa isa = rng.pick(get_all_isas());
        const Problem problem = make_problem(layer, isa, rng.uniform_int(1, 4));
        SCOPED_TRACE(to_string(layer));
        std::vector<Candidate> candidates = find_candidates(problem);
        const Plan selected = candidates.front().plan;
        const double selected_microseconds = make_plan_report(problem, selected).microseconds;
        for (const Candidate &neighbor : find_neighbors(problem, selected)) {
            EXPECT_EQ(format_variant(neighbor.plan), format_variant(selected));
            candidates.push_back(neighbor);
        }
        for (const Candidate &candidate : candidates) {
            const std::string text = to_string(candidate.plan);
            EXPECT_TRUE(parse_plan(text) == candidate.plan) << text;
            // The report throws for an illegal plan, and estimates independently of the search.
            const double microseconds = make_plan_report(problem, candidate.plan).microseconds;
            EXPECT_TRUE(std::isfinite(microseconds) && microseconds >= 0.999 * selected_microseconds) << text;
        }
    }
}

TEST(Search, KeepsWorkspaceWithinFourTimesL2) {
    for (const char *keys :
         {"input=1x20000x20000x1 filters=1 kernel=5", "input=1x8000x8000x3 filters=64 kernel=7 stride=2",
          "input=4x4000x4000x64 filters=64 kernel=3", "input=?x?x?x256 filters=256 kernel=3",
          "input=1x4000x4000x96 filters=96 kernel=7 groups=96", "input=1x64x4000x4000 filters=64 kernel=1 layout=nchw",
          "input=1x4x10000000x16 filters=16 kernel=3 dilation=2",
          "input=1x64x64x64 filters=64 kernel=3 dilation=4096"}) {
        const Layer layer = parse_layer(std::string(keys) + " padding=same");
        for (const Isa &isa : get_all_isas()) {
            if (duplicates_previous_isa(isa, layer)) continue;
            const Problem problem = make_problem(layer, isa);
            const Plan plan = find_candidates(problem).front().plan;
            EXPECT_LE(get_kernel_info(problem, plan).workspace_bytes, int64_t{4} * 1024 * problem.cpu.l2_kib)
                << keys << " on " << isa.name << ": " << to_string(plan);
        }
    }
}

TEST(Search, VectorizesColorFiltersAlongRowsAtEverySize) {
    for (const Isa &isa : get_all_isas())
        for (const char *size : {"90x120", "600x800", "1500x2000", "3000x4000"}) {
            const Layer layer = parse_layer(fmt::format("input=1x{}x3 filters=3 groups=3 kernel=3 padding=same", size));
            const Plan plan = find_candidates(make_problem(layer, isa)).front().plan;
            EXPECT_EQ(plan.vector_dim, VectorDim::pixels) << size << " on " << isa.name << ": " << to_string(plan);
        }
}

}  // namespace
}  // namespace convc
