// The list of algorithms. The search, and through it the commands, the tuner and the tests, know no other.
#pragma once

#include "schedules/common/algorithm.h"

namespace convc {

std::span<const Algorithm *const> get_all_algorithms();

/// Throws an InputError for an unknown name.
const Algorithm &get_algorithm_by_name(std::string_view name);

/// Throws an InputError that says why `plan` cannot compute the problem. The problem must outlive the result.
std::unique_ptr<Implementation> instantiate_legal_plan(const Problem &problem, const Plan &plan);

}  // namespace convc
