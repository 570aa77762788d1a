// A plan as one line of text: its algorithm, followed by key=value pairs. docs/plans.md lists the keys.
#pragma once

#include <string>
#include <string_view>

#include "schedules/common/plan.h"

namespace convc {

/// Omits the keys that have their default, except `lanes`.
std::string to_string(const Plan &plan);

/// Only the algorithm and the variant, so it is equal for plans that differ only in their schedule.
std::string format_variant(const Plan &plan);

/// Throws an InputError that names the offending key.
Plan parse_plan(std::string_view text);

}  // namespace convc
