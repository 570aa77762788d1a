#include "generators/common/arithmetic.h"

#include "generators/common/conversions.h"

namespace convc {
namespace {

using Halide::Expr;

/// The byte dot product takes operands of one signedness. Flipping the top bit converts the other.
bool flips_sign(const Arithmetic &arithmetic) {
    return arithmetic.has_signed_byte_dot != (arithmetic.layer.input_type == ElementType::i8);
}

Halide::Type get_packed_type(const Arithmetic &arithmetic) {
    if (arithmetic.dot == 1) return Halide::Float(32);
    return arithmetic.layer.is_quantized() ? Halide::Int(32 / arithmetic.dot) : Halide::UInt(16);
}

Expr load_quantized_operand(const Arithmetic &arithmetic, const MemoryAccess &access) {
    const int zero_point = arithmetic.layer.input_zero_point;
    const Halide::Type type = get_halide_type(arithmetic.layer.input_type);
    Expr value = arithmetic.dot > 1 ? load_speculatively(type, access) : load(type, access);
    if (zero_point != 0)
        value = select(access.uniform_predicate && access.lane_predicate, value, Halide::cast(type, zero_point));
    if (arithmetic.dot == 1) return Halide::cast<float>(Halide::cast<int>(value) - zero_point);
    if (arithmetic.dot == 2) return Halide::cast<int16_t>(value) - Halide::cast<int16_t>(zero_point);
    if (!flips_sign(arithmetic)) return value;
    return Halide::reinterpret(type.with_code(arithmetic.has_signed_byte_dot ? halide_type_int : halide_type_uint),
                               Halide::reinterpret<uint8_t>(value) ^ Halide::cast<uint8_t>(0x80));
}

}  // namespace

Expr Arithmetic::load_operand(const MemoryAccess &access) const {
    if (layer.is_quantized()) return load_quantized_operand(*this, access);
    if (dot == 2 && layer.input_type == ElementType::bf16) return load_speculatively(Halide::UInt(16), access);
    Expr value = load_as_float(layer.input_type, access, has_f16_conversion);
    if (dot == 2) return convert_to_bf16_bits(value);
    return rounds_input() ? round_to_bf16(value) : value;
}

bool Arithmetic::rounds_input() const {
    return layer.weight_type == ElementType::bf16 && layer.input_type != ElementType::bf16 &&
           get_element_bytes(layer.input_type) > 1;
}

bool Arithmetic::is_input_unconverted() const {
    return get_element_bytes(layer.input_type) * dot == 4 && (dot != 2 || layer.input_type == ElementType::bf16) &&
           !rounds_input();
}

Expr Arithmetic::convert_to_packed_weight(const Expr &weight) const {
    if (dot == 2 && !layer.is_quantized()) return convert_to_bf16_bits(Halide::cast<float>(weight));
    return Halide::cast(get_packed_type(*this), weight);
}

Expr Arithmetic::load_packed_weight(const Expr &index) const {
    return load_speculatively(get_packed_type(*this), {"packed", index});
}

Expr Arithmetic::get_zero_accumulator() const { return layer.is_quantized() && dot > 1 ? Expr(0) : Expr(0.0F); }

Expr Arithmetic::multiply(const Expr &operand, const Expr &weight) const {
    if (dot == 1) return operand * weight;
    if (layer.is_quantized()) return Halide::cast<int>(Halide::widening_mul(operand, weight));
    const auto widen = [](const Expr &bits) {
        return Halide::cast<float>(Halide::reinterpret(Halide::BFloat(16), bits));
    };
    return widen(operand) * widen(weight);
}

int Arithmetic::get_operand_zero_point() const {
    if (dot < 4) return 0;
    return layer.input_zero_point + (!flips_sign(*this) ? 0 : has_signed_byte_dot ? -128 : 128);
}

Expr Arithmetic::dequantize(const Expr &sum, const Expr &offset, const Expr &scale) const {
    // Unsigned, because the terms may wrap where their total does not.
    Expr total = Halide::reinterpret<int>(Halide::reinterpret<uint32_t>(add_barrier(Halide::cast<int>(sum))) + offset);
    if (layer.output_type == ElementType::i32) return total;
    return multiply_strictly(Halide::cast<float>(total), scale);
}

}  // namespace convc
