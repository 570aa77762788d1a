#include "spec/buffer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace convc {
namespace {

constexpr std::byte poison_byte{0xFF};
constexpr double infinity = std::numeric_limits<double>::infinity();

/// Rounds to a binary format whose normal numbers have exponents from 1 - max_exponent to max_exponent.
double round_to_format(double value, int fraction_bits, int max_exponent) {
    if (value == 0 || !std::isfinite(value)) return value;
    const int ulp_exponent = std::max(std::ilogb(value), 1 - max_exponent) - fraction_bits;
    const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -ulp_exponent)), ulp_exponent);
    return std::abs(rounded) >= std::ldexp(2.0, max_exponent) ? std::copysign(infinity, value) : rounded;
}

// An f16 value times 2^-112 is the f32 with the same exponent and fraction fields. This holds for subnormals too.
constexpr float f16_scale = 0x1p112F;
constexpr uint32_t f16_sign = 0x8000, f16_exponent = 0x7C00, f32_exponent = 0x7F800000;

float decode_f16(uint32_t bits) {
    const uint32_t non_finite_exponent = (bits & f16_exponent) == f16_exponent ? f32_exponent : 0;
    return std::bit_cast<float>((bits & f16_sign) << 16 | (bits & (f16_sign - 1)) << 13 | non_finite_exponent) *
           f16_scale;
}

uint16_t encode_f16(float exact) {
    const auto bits = std::bit_cast<uint32_t>(exact / f16_scale);
    return static_cast<uint16_t>((bits >> 16 & f16_sign) | (bits >> 13 & (f16_sign - 1)));
}

template <typename Element>
Element load_unaligned(const std::byte *address) {
    Element element;
    std::memcpy(&element, address, sizeof element);
    return element;
}

template <typename Element>
void store_unaligned(std::byte *address, Element element) {
    std::memcpy(address, &element, sizeof element);
}

}  // namespace

bool is_integer(ElementType type) {
    return type != ElementType::f32 && type != ElementType::f16 && type != ElementType::bf16;
}

IntegerRange get_integer_range(ElementType type) {
    const int64_t value_count = int64_t{1} << (8 * get_element_bytes(type));
    const int64_t min_value = type == ElementType::u8 || type == ElementType::u16 ? 0 : -value_count / 2;
    return {min_value, min_value + value_count - 1};
}

double round_to(ElementType type, double value) {
    if (type == ElementType::f32) return static_cast<float>(value);
    if (type == ElementType::f16) return round_to_format(value, 10, 15);
    if (type == ElementType::bf16) return round_to_format(value, 7, 127);
    if (std::isnan(value)) return 0;
    const IntegerRange range = get_integer_range(type);
    return std::clamp(std::nearbyint(value), static_cast<double>(range.min_value),
                      static_cast<double>(range.max_value));
}

Buffer::Buffer(ElementType type, int64_t count) : type_(type), bytes_(count * get_element_bytes(type), poison_byte) {}

double Buffer::get(int64_t index) const {
    const std::byte *address = &bytes_[index * get_element_bytes(type_)];
    switch (type_) {
    case ElementType::u8: return load_unaligned<uint8_t>(address);
    case ElementType::i8: return load_unaligned<int8_t>(address);
    case ElementType::u16: return load_unaligned<uint16_t>(address);
    case ElementType::i16: return load_unaligned<int16_t>(address);
    case ElementType::i32: return load_unaligned<int32_t>(address);
    case ElementType::f16: return decode_f16(load_unaligned<uint16_t>(address));
    case ElementType::bf16: return std::bit_cast<float>(uint32_t{load_unaligned<uint16_t>(address)} << 16);
    case ElementType::f32: break;
    }
    return load_unaligned<float>(address);
}

void Buffer::set(int64_t index, double value) {
    std::byte *address = &bytes_[index * get_element_bytes(type_)];
    const double rounded = round_to(type_, value);
    const auto value_f32 = static_cast<float>(rounded);
    switch (type_) {
    case ElementType::u8: return store_unaligned(address, static_cast<uint8_t>(rounded));
    case ElementType::i8: return store_unaligned(address, static_cast<int8_t>(rounded));
    case ElementType::u16: return store_unaligned(address, static_cast<uint16_t>(rounded));
    case ElementType::i16: return store_unaligned(address, static_cast<int16_t>(rounded));
    case ElementType::i32: return store_unaligned(address, static_cast<int32_t>(rounded));
    case ElementType::f16: return store_unaligned(address, encode_f16(value_f32));
    case ElementType::bf16:
        return store_unaligned(address, static_cast<uint16_t>(std::bit_cast<uint32_t>(value_f32) >> 16));
    case ElementType::f32: return store_unaligned(address, value_f32);
    }
}

bool Buffer::has_poison_value(int64_t index) const {
    const std::byte *address = &bytes_[index * get_element_bytes(type_)];
    return std::count(address, address + get_element_bytes(type_), poison_byte) == get_element_bytes(type_);
}

}  // namespace convc
