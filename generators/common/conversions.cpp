#include "generators/common/conversions.h"

namespace convc {
namespace {

using Halide::Expr;
using Halide::Internal::Call;

Expr make_strict_call(Call::IntrinsicOp operation, const Expr &left, const Expr &right) {
    return Call::make(operation == Call::strict_lt ? Halide::Bool() : Halide::Float(32), operation, {left, right},
                      Call::PureIntrinsic);
}

Expr get_bits(const Expr &value) { return Halide::reinterpret<int>(value); }
Expr make_float(const Expr &bits) { return Halide::reinterpret<float>(bits); }

Expr is_number(const Expr &value) { return get_magnitude_bits(value) <= 0x7f800000; }

/// Unsigned, because a signed shift into the sign bit is an overflow, which LLVM may drop.
Expr shift_to_upper_half(const Expr &bits) { return get_bits(Halide::cast<uint32_t>(bits) << 16); }

/// The exponent bias is 15 in f16 and 127 in f32.
constexpr int f16_exponent_offset = (127 - 15) << 23;

/// Neither conversion produces a subnormal f32, which kernels flush to zero.
Expr convert_from_f16_bits(const Expr &half) {
    const Expr bits = Halide::cast<int>(half), magnitude = bits & 0x7fff;
    const Expr normal =
        (magnitude << 13) + Halide::select(magnitude >= 0x7c00, 2 * f16_exponent_offset, f16_exponent_offset);
    const Expr denormal = get_bits(Halide::cast<float>(magnitude) * 0x1p-24F);
    return make_float(Halide::select(magnitude < 0x400, denormal, normal) | shift_to_upper_half(bits & 0x8000));
}

Expr convert_to_f16_bits(const Expr &value) {
    const Expr bits = get_bits(value), magnitude = bits & 0x7fffffff;
    const Expr normal = Halide::min(
        (Halide::min(magnitude, 0x7f800000) - f16_exponent_offset + 0xfff + ((magnitude >> 13) & 1)) >> 13, 0x7c00);
    // The spacing of f32 values near 0.5 equals that of subnormal f16 values, so this sum rounds to the latter.
    const Expr denormal = get_bits(add_barrier(make_float(magnitude)) + 0.5F) & 0x7ff;
    const Expr number = Halide::select(magnitude < f16_exponent_offset + (1 << 23), denormal, normal);
    return Halide::cast<uint16_t>(Halide::select(is_number(value), number, 0x7e00) | ((bits >> 16) & 0x8000));
}

/// Rounds the upper 16 bits to nearest even. The lower 16 bits are unspecified.
Expr round_upper_half(const Expr &value) {
    const Expr bits = Halide::reinterpret<uint32_t>(value);
    return Halide::select(is_number(value), bits + 0x7fff + ((bits >> 16) & 1), bits | 0x400000);
}

/// The zero point is added after rounding, since an odd one would change the direction of ties.
Expr convert_to_integer(Halide::Type type, const Expr &value, int zero_point, bool may_be_nan) {
    const Expr number = may_be_nan ? Halide::select(is_number(value), value, 0.0F) : value;
    if (type.bits() == 32) return Halide::saturating_cast(type, Halide::round(number));
    const Expr clamped = Halide::clamp(number, Halide::cast<float>(type.min()) - zero_point,
                                       Halide::cast<float>(type.max()) - zero_point);
    // Floats near 1.5 * 2^23 are integers, so this sum rounds, and its low bits are the result.
    return Halide::cast(type, Halide::reinterpret<uint32_t>(make_strict_call(Call::strict_add, clamped, 12582912.0F)) +
                                  Expr(static_cast<uint32_t>(zero_point)));
}

}  // namespace

Halide::Type get_halide_type(ElementType type) {
    switch (type) {
    case ElementType::f32: return Halide::Float(32);
    case ElementType::u8: return Halide::UInt(8);
    case ElementType::i8: return Halide::Int(8);
    case ElementType::u16: return Halide::UInt(16);
    case ElementType::i16: return Halide::Int(16);
    case ElementType::f16: return Halide::Float(16);
    case ElementType::bf16: return Halide::BFloat(16);
    case ElementType::i32: return Halide::Int(32);
    }
    return {};
}

Expr convert_to_bf16_bits(const Expr &value) { return Halide::cast<uint16_t>(round_upper_half(value) >> 16); }

Expr round_to_bf16(const Expr &value) { return make_float(round_upper_half(value) & Expr(0xffff0000U)); }

Expr load_as_float(ElementType type, const MemoryAccess &access, bool has_f16_conversion) {
    if (type != ElementType::f16 && type != ElementType::bf16)
        return Halide::cast<float>(load(get_halide_type(type), access));
    const Expr bits = load(Halide::UInt(16), access);
    if (type == ElementType::bf16) return make_float(shift_to_upper_half(bits));
    return has_f16_conversion ? Halide::cast<float>(Halide::reinterpret(Halide::Float(16), bits))
                              : convert_from_f16_bits(bits);
}

Expr convert_to_output_type(const Layer &layer, const Expr &value, bool has_f16_conversion) {
    switch (const ElementType type = layer.output_type) {
    case ElementType::f32: return value;
    case ElementType::f16:
        return has_f16_conversion ? Halide::reinterpret<uint16_t>(Halide::cast(Halide::Float(16), value))
                                  : convert_to_f16_bits(value);
    case ElementType::bf16: return convert_to_bf16_bits(value);
    default:
        return value.type().is_int()
                   ? value
                   : convert_to_integer(get_halide_type(type), value, layer.output_zero_point, !layer.is_quantized());
    }
}

Expr get_magnitude_bits(const Expr &value) { return get_bits(value) & 0x7fffffff; }

Expr make_power_of_two(const Expr &exponent) { return make_float((exponent + 127) << 23); }

Expr divide_strictly(const Expr &dividend, const Expr &divisor) {
    return make_strict_call(Call::strict_div, dividend, divisor);
}

Expr multiply_strictly(const Expr &left, const Expr &right) { return make_strict_call(Call::strict_mul, left, right); }

Expr is_less(const Expr &left, const Expr &right) { return make_strict_call(Call::strict_lt, left, right); }

Expr max_propagate_nan(const Expr &value, float low) { return make_strict_call(Call::strict_max, low, value); }

Expr min_propagate_nan(const Expr &value, float high) { return make_strict_call(Call::strict_min, high, value); }

}  // namespace convc
