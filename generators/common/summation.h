// The block sizes of blocked summation, which bounds the rounding error of long float sums. See docs/accuracy.md.
#pragma once

namespace convc {

/// The terms that an accumulator sums before it is added to a total. Each rounding may cost 2^-24 of sum |x| |w|.
inline constexpr int max_accumulator_terms = 128;
/// The terms that a total sums before it is added to another.
inline constexpr int max_total_terms = 32;

}  // namespace convc
