// The polyphase structure of a transposed convolution, for the overflow checks of validation and of packing.
#pragma once

#include <stdint.h>

#include "runtime/geometry.h"

namespace convc {

constexpr int64_t compute_gcd(int64_t a, int64_t b) { return b == 0 ? a : compute_gcd(b, a % b); }

/// Two taps of an axis contribute to the same output only if their indices are congruent modulo this count.
constexpr int get_phase_count(const Axis &axis, bool transposed) {
    return transposed ? static_cast<int>(axis.stride / compute_gcd(axis.stride, axis.dilation)) : 1;
}

}  // namespace convc
