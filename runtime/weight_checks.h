// The checks of the user's weights, bias and scale that precede packing.
#pragma once

#include <stdint.h>

#include "runtime/descriptor.h"

namespace convc {

/// Whether all the floating-point values among the layer's weights, bias and scale are finite.
bool are_parameters_finite(const Descriptor &layer, const void *weights, const void *bias, const void *scale);

struct SumOverflow {
    int filter = -1;                   // -1 if no sum can overflow
    int64_t bias = 0, bias_limit = 0;  // the filter's bias, and the nearest one that is safe
};

/// For i8 weights, finds the first filter for which some window of inputs takes bias + sum (x - input_zero) * w outside
/// the range of int32_t. Validation of the layer guarantees that the sum without the bias fits.
SumOverflow find_sum_overflow(const Descriptor &layer, const void *weights, const void *bias);

}  // namespace convc
