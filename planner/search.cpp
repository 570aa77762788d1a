#include "planner/search.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "planner/algorithms.h"
#include "planner/cost/calibration_data.h"
#include "support/error.h"

namespace convc {
namespace {

/// The seeds that a variant keeps for each way of reading its input. One step seldom changes that.
constexpr int seeds_per_input_mode = 3;
/// Only the best seeds overall are improved. A seed says little about where it leads, so each algorithm also gets a
/// few climbs for each vector dimension.
constexpr int climb_count = 40, climbs_per_vector_dim = 3;
/// A climb stops at a step that gains less than this.
constexpr double min_relative_gain = 0.001;

void sort_by_estimate(std::vector<Candidate> &candidates) {
    std::ranges::stable_sort(candidates, {}, &Candidate::microseconds);
}

std::unique_ptr<Implementation> instantiate(const Problem &problem, const Plan &plan) {
    return get_algorithm_by_name(plan.algorithm).instantiate(problem, plan);
}

/// Drops the illegal plans. `only_recommended` also drops those that are a last resort.
std::vector<Candidate> estimate_plans(const Problem &problem, const std::vector<Plan> &plans, bool only_recommended) {
    const Calibration &calibration = get_calibration(problem.cpu, problem.isa);
    std::vector<Candidate> candidates;
    for (const Plan &plan : plans) {
        const std::unique_ptr<Implementation> implementation = instantiate(problem, plan);
        if (!implementation->check_legality() && (!only_recommended || implementation->is_recommended()))
            candidates.push_back({plan, implementation->estimate_cost(calibration).microseconds});
    }
    sort_by_estimate(candidates);
    return candidates;
}

std::vector<Candidate> find_seeds(const Problem &problem, bool only_recommended) {
    std::vector<Candidate> seeds;
    for (const Algorithm *algorithm : get_all_algorithms())
        for (const Plan &variant : algorithm->enumerate_variants(problem)) {
            if (algorithm->check_variant(problem.layer, variant)) continue;
            std::map<std::pair<bool, bool>, int> seed_counts;
            for (const Candidate &seed :
                 estimate_plans(problem, instantiate(problem, variant)->enumerate_seeds(), only_recommended))
                if (++seed_counts[{seed.plan.unrolls_window || seed.plan.uses_im2col, seed.plan.skips_input_packing}] <=
                    seeds_per_input_mode)
                    seeds.push_back(seed);
        }
    return seeds;
}

Candidate hill_climb(const Problem &problem, Candidate best) {
    for (;;) {
        const std::vector<Candidate> neighbors = find_neighbors(problem, best.plan);
        if (neighbors.empty() || neighbors.front().microseconds > (1 - min_relative_gain) * best.microseconds)
            return best;
        best = neighbors.front();
    }
}

}  // namespace

std::vector<Candidate> find_candidates(const Problem &problem) {
    std::vector<Candidate> candidates = find_seeds(problem, true);
    if (candidates.empty()) candidates = find_seeds(problem, false);
    if (candidates.empty())
        throw_input_error("no plan fits the limits of 1 GiB of workspace and 2^31 - 1 packed weights, which are padded "
                          "to whole vectors");

    sort_by_estimate(candidates);
    std::map<std::pair<std::string, VectorDim>, int> climb_counts;
    for (auto [rank, seed] : std::views::enumerate(candidates))
        if (++climb_counts[{seed.plan.algorithm, seed.plan.vector_dim}] <= climbs_per_vector_dim || rank < climb_count)
            seed = hill_climb(problem, seed);
    sort_by_estimate(candidates);
    std::vector<Candidate> distinct;
    for (const Candidate &candidate : candidates)
        if (!std::ranges::contains(distinct, candidate.plan, &Candidate::plan)) distinct.push_back(candidate);
    return distinct;
}

std::vector<Candidate> find_neighbors(const Problem &problem, const Plan &plan) {
    return estimate_plans(problem, instantiate(problem, plan)->enumerate_neighbors(), true);
}

void require_legal(const Problem &problem, const Plan &plan) { instantiate_legal_plan(problem, plan); }

}  // namespace convc
