// Searches the plans of all algorithms by hill climbing on the cost model. It reads no clock.
#pragma once

#include <string>
#include <vector>

#include "planner/plan_text.h"
#include "schedules/common/problem.h"

namespace convc {

struct PlannedKernel {
    Problem problem;
    Plan plan;
};

struct Candidate {
    Plan plan;
    double microseconds;  // estimated
};

/// Legal plans in ascending order of estimate, with at least one for each variant. Throws an InputError if there is
/// none.
std::vector<Candidate> find_candidates(const Problem &problem);

/// The legal plans that differ from `plan` in one schedule parameter, in ascending order of estimate.
std::vector<Candidate> find_neighbors(const Problem &problem, const Plan &plan);

/// Throws an InputError that says why `plan` cannot compute the problem.
void require_legal(const Problem &problem, const Plan &plan);

struct PlanReport {
    double microseconds;                           // estimated
    double multiply_count, direct_multiply_count;  // of the plan, and of direct convolution
    std::vector<std::string> sentences;            // what the plan does, and where its time goes
};
PlanReport make_plan_report(const Problem &problem, const Plan &plan);

}  // namespace convc
