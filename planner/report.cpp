// Describes a plan in sentences, for `convc explain`.
#include <fmt/format.h>

#include "planner/algorithms.h"
#include "planner/cost/calibration_data.h"
#include "planner/search.h"
#include "schedules/direct/direct.h"

namespace convc {

PlanReport make_plan_report(const Problem &problem, const Plan &plan) {
    const std::unique_ptr<Implementation> implementation = instantiate_legal_plan(problem, plan);
    const Estimate cost = implementation->estimate_cost(get_calibration(problem.cpu, problem.isa));
    PlanReport report{cost.microseconds, implementation->count_multiplies(),
                      direct_algorithm.instantiate(problem, {})->count_multiplies(), implementation->describe_plan()};
    const double percent = 100 / (cost.input_cycles + cost.product_cycles + cost.output_cycles + cost.overhead_cycles);
    report.sentences.push_back(fmt::format("{:.0f}% of the lanes that are multiplied contribute to an output.",
                                           100 * report.multiply_count / cost.multiply_count));
    report.sentences.push_back(fmt::format(
        "On {}, about {:.0f}% of the time goes to the input, {:.0f}% to products and {:.0f}% to the output.",
        problem.cpu.name, cost.input_cycles * percent, cost.product_cycles * percent, cost.output_cycles * percent));
    return report;
}

}  // namespace convc
