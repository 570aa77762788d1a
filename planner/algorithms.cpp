#include "planner/algorithms.h"

#include <algorithm>
#include <array>

#include "planner/plan_text.h"
#include "schedules/direct/direct.h"
#include "schedules/paired/paired.h"
#include "schedules/winograd/winograd.h"
#include "support/error.h"
#include "support/text.h"

namespace convc {

std::span<const Algorithm *const> get_all_algorithms() {
    static constexpr std::array algorithms{
        &direct_algorithm,
        &paired_algorithm,
        &winograd_algorithm,
    };
    return algorithms;
}

const Algorithm &get_algorithm_by_name(std::string_view name) {
    const auto algorithms = get_all_algorithms();
    const auto algorithm = std::ranges::find(algorithms, name, &Algorithm::name);
    if (algorithm == algorithms.end()) throw_input_error("the plan's algorithm {} is unknown", quote_for_message(name));
    return **algorithm;
}

std::unique_ptr<Implementation> instantiate_legal_plan(const Problem &problem, const Plan &plan) {
    const Algorithm &algorithm = get_algorithm_by_name(plan.algorithm);
    Rejection rejection = algorithm.check_variant(problem.layer, plan);
    if (!rejection) {
        std::unique_ptr<Implementation> implementation = algorithm.instantiate(problem, plan);
        rejection = implementation->check_legality();
        if (!rejection) return implementation;
    }
    throw_input_error("the plan '{}' is not applicable to this layer on {}: {}", to_string(plan), problem.isa.name,
                      *rejection);
}

}  // namespace convc
