// Winograd convolution as an algorithm. It trades multiplies for additions and for accuracy. Each axis has an F(m, r)
// of its own, and the plan's parameters are `tile` (m) and `taps` (r).
#pragma once

#include "schedules/common/algorithm.h"
#include "schedules/common/kernel_config.h"

namespace convc {

extern const Algorithm winograd_algorithm;

inline TileShape get_tile_shape(const Plan &plan) {
    return {plan.parameters[0], plan.parameters[1], plan.parameters[2], plan.parameters[3]};
}

std::unique_ptr<Implementation> make_winograd_kernel(const Problem &problem, const Plan &plan);

/// The accuracy check averages over a block's outputs, of which zero padding must leave at least two thirds under each
/// tap. Returns how many outputs of one phase that takes.
int get_min_checked_output_count(const Layer &layer, const Axis &axis);

}  // namespace convc
