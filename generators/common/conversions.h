// Conversions between the element types of tensors and f32, and float operations that fast-math must not change.
#pragma once

#include "generators/common/intrinsics.h"
#include "spec/layer.h"

namespace convc {

Halide::Type get_halide_type(ElementType type);

/// Both round to nearest even.
Halide::Expr convert_to_bf16_bits(const Halide::Expr &value);
Halide::Expr round_to_bf16(const Halide::Expr &value);

Halide::Expr load_as_float(ElementType type, const MemoryAccess &access, bool has_f16_conversion);

/// Rounds to nearest even. Integers saturate, and a NaN becomes 0 in them. 16-bit floats are returned as their bits.
Halide::Expr convert_to_output_type(const Layer &layer, const Halide::Expr &value, bool has_f16_conversion);

/// The bits of |value|. They order like the magnitudes, with infinity and NaN last, even under fast-math.
Halide::Expr get_magnitude_bits(const Halide::Expr &value);
/// 2^exponent, for an integer exponent from -127 (which gives 0) to 128 (infinity).
Halide::Expr make_power_of_two(const Halide::Expr &exponent);

/// Halide's min and max need not propagate a NaN.
Halide::Expr max_propagate_nan(const Halide::Expr &value, float low);
Halide::Expr min_propagate_nan(const Halide::Expr &value, float high);
/// Correct for an infinite divisor, unlike a reciprocal estimate.
Halide::Expr divide_strictly(const Halide::Expr &dividend, const Halide::Expr &divisor);
/// Rounded once, and neither fused with a sum nor distributed over one.
Halide::Expr multiply_strictly(const Halide::Expr &left, const Halide::Expr &right);
/// `left < right`, which is false for a NaN.
Halide::Expr is_less(const Halide::Expr &left, const Halide::Expr &right);

}  // namespace convc
