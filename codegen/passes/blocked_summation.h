// Bounds the rounding error of a long float sum. The error of sequential summation grows with the number of terms, and
// equal terms, as in a box filter on a flat image, do round in the same direction. So the accumulators are added to
// totals in the workspace and cleared after each block of terms.
#pragma once

#include <Halide.h>

#include "schedules/common/pipeline.h"

namespace convc {

/// Splits the reduction loops of the tagged stage, whose initialization must be unrolled. Throws
/// std::logic_error if the tag matches nothing.
Halide::Internal::Stmt accumulate_in_blocks(const Halide::Internal::Stmt &body, const BlockedSummation &summation);

}  // namespace convc
