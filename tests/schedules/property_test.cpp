// Any layer, on any instruction set, with any legal plan and thread count, matches the reference.
// CONVC_PROPERTY_CASES is the number of cases and CONVC_PROPERTY_SEED the seed of the first.
#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>
#include <regex>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "planner/search.h"
#include "spec/layer_text.h"
#include "support/error.h"
#include "target/targets.h"
#include "tests/common/kernel_test_case.h"

namespace convc {
namespace {

int get_environment_integer(const char *name, int default_value) {
    const char *text = std::getenv(name);
    return text ? std::stoi(text) : default_value;
}

Problem make_random_problem(Rng &rng) {
    const Layer layer = make_random_layer(rng);
    const bool is_emulated = rng.one_in(8);
    std::vector<Isa> isas = get_runnable_isas();
    if (!std::ranges::all_of(isas, host_supports_isa))
        std::erase_if(isas, [&](const Isa &isa) { return host_supports_isa(isa) == is_emulated; });
    const Isa isa = rng.pick(isas);
    std::vector<Cpu> cpus;
    std::ranges::copy_if(get_all_cpus(), std::back_inserter(cpus), [&](auto &cpu) { return cpu.arch == isa.arch; });
    return {layer, isa, rng.pick(cpus), rng.pick({1, 1, 2, 3, 7})};
}

/// Uniform over algorithms and vector dimensions, since Winograd's many tiles would otherwise dominate.
Plan make_random_plan(Rng &rng, const Problem &problem) {
    std::map<std::pair<std::string, VectorDim>, std::vector<Plan>> strata;
    for (const Candidate &candidate : find_candidates(problem))
        strata[{candidate.plan.algorithm, candidate.plan.vector_dim}].push_back(candidate.plan);
    Plan plan = rng.pick(rng.pick(strata).second);
    for (int step_count = rng.uniform_int(0, 6); step_count > 0; --step_count) {
        if (const std::vector<Candidate> neighbors = find_neighbors(problem, plan); !neighbors.empty())
            plan = rng.pick(neighbors).plan;
    }
    // The search seldom offers an unpacked input that needs predicates or conversions.
    Plan unpacked = plan;
    unpacked.skips_input_packing = true;
    return rng.one_in(8) && is_legal(problem, unpacked) ? unpacked : plan;
}

/// The layer itself, or with `?` its smallest size and two others.
std::vector<Layer> make_fixed_layers(Rng &rng, const Layer &layer) {
    std::vector<Layer> layers{bind_dynamic_dims(layer, 1, 1, 1)};
    for (const int max_extent : {8, 45}) {
        const int batch = rng.uniform_int(1, 3), height = rng.uniform_int(1, max_extent),
                  width = rng.uniform_int(1, max_extent);
        const Layer fixed = bind_dynamic_dims(layer, batch, height, width);
        if (fixed != layers.back()) layers.push_back(fixed);
    }
    return layers;
}

KernelTestCase make_test_case(const PlannedKernel &kernel, Rng &rng, std::string origin) {
    KernelTestCase test_case{kernel, {}, std::move(origin)};
    std::vector<KernelTestRun> &runs = test_case.runs;
    for (const Layer &fixed : make_fixed_layers(rng, kernel.problem.layer))
        runs.push_back(make_tightest_tolerance_run(fixed, kernel.plan, rng.uniform_int(1, 1000)));
    const Layer last = runs.back().operands.layer;
    const bool is_native = host_supports_isa(kernel.problem.isa);  // where a further run costs no further compilation
    if (is_native && last.has_residual() && last.residual_pitch == last.output_pitch) {
        runs.push_back(runs.back());
        runs.back().output_is_residual = true;
    }
    if (is_native || rng.one_in(3)) runs.push_back(make_non_finite_run(last, rng.uniform_int(1, 1000)));
    if (last.is_quantized()) return test_case;
    const int ill_conditioned_count = !is_native ? rng.one_in(2) : kernel.plan.algorithm == "direct" ? 1 : 6;
    for (int count = 0; count < ill_conditioned_count; ++count) {
        const Distribution input = rng.pick(get_input_distributions()), weights = rng.pick(get_weight_distributions());
        runs.push_back(make_ill_conditioned_run(last, input, weights, rng));
    }
    return test_case;
}

KernelTestCase make_random_test_case(int seed) {
    Rng rng(seed);
    const Problem problem = make_random_problem(rng);
    return make_test_case({problem, make_random_plan(rng, problem)}, rng, fmt::format("seed {}", seed));
}

constexpr int shard_count = 4;  // ctest runs the shards in parallel

class Property : public testing::TestWithParam<int> {};

TEST_P(Property, RandomKernelsMatchReference) {
    constexpr size_t batch_size = 100;
    const int first_seed = get_environment_integer("CONVC_PROPERTY_SEED", 1);
    const int end_seed = first_seed + get_environment_integer("CONVC_PROPERTY_CASES", 240);
    std::vector<KernelTestCase> test_cases;
    for (int seed = first_seed + GetParam(); seed < end_seed; seed += shard_count) {
        EXPECT_NO_THROW(test_cases.push_back(make_random_test_case(seed))) << "seed " << seed;
        if (test_cases.size() == batch_size) expect_matches_reference(std::exchange(test_cases, {}));
    }
    expect_matches_reference(test_cases);
}

INSTANTIATE_TEST_SUITE_P(Shards, Property, testing::Range(0, shard_count));

TEST(Regressions, RegressionCasesMatchReference) {
    const std::regex pattern(R"(convc verify '(.*)' --target (\S+) --cpu (\S+) --threads (\d+) --plan '(.*)')");
    const std::vector<Isa> isas = get_runnable_isas();
    std::ifstream file(CONVC_SOURCE_DIR "/tests/regressions.txt");
    std::vector<KernelTestCase> test_cases;
    for (std::string line; std::getline(file, line);) {
        if (line.empty() || line.starts_with('#')) continue;
        std::smatch match;
        ASSERT_TRUE(std::regex_match(line, match, pattern)) << line;
        if (!std::ranges::contains(isas, match.str(2), &Isa::name)) continue;
        const PlannedKernel kernel{{parse_layer(match.str(1)), get_isa_by_name(match.str(2)),
                                    get_cpu_by_name(match.str(3)), std::stoi(match.str(4))},
                                   parse_plan(match.str(5))};
        ASSERT_NO_THROW(require_legal(kernel.problem, kernel.plan)) << line;
        Rng rng(1);
        test_cases.push_back(make_test_case(kernel, rng, "tests/regressions.txt"));
    }
    ASSERT_FALSE(test_cases.empty());
    expect_matches_reference(test_cases);
}

}  // namespace
}  // namespace convc
