// The rounding-error model of float Winograd tiles, which the planner and the run-time check share.
// docs/accuracy.md derives it.
#pragma once

#include "generators/common/block_geometry.h"

namespace convc {

/// The maximum over many outputs of one rounding error, relative to the root of the sum of squared products. It is
/// about 7 times the unit roundoff of f32.
inline constexpr double unit_error = 4e-7;
/// Accumulating this many terms contributes as much variance as the three transforms do.
inline constexpr double terms_per_unit_variance = 24;

/// The length of a sequential sum with the same error variance as the blocked sum of one accumulator.
double get_accumulation_length(const BlockGeometry &geometry, int partial_sum_count);

/// unit_error for a whole accumulation, before the error growth of the transforms.
double get_accumulated_error(const BlockGeometry &geometry, int partial_sum_count);

/// The expected maximum error on independent random data, relative to sum |x| |w|.
double get_expected_error(const BlockGeometry &geometry);

}  // namespace convc
