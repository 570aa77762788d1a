// A flat array of any element type, read and written as doubles, and the rounding to each type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "spec/layer.h"

namespace convc {

bool is_integer(ElementType type);

struct IntegerRange {
    int64_t min_value, max_value;
};
IntegerRange get_integer_range(ElementType type);

/// Rounds to the nearest value of `type`, ties to even. Integer types saturate, and convert NaN to 0.
double round_to(ElementType type, double value);

class Buffer {
public:
    Buffer() = default;
    /// Initialises every element to the poison value: all bits set, which is a NaN in the floating-point types.
    Buffer(ElementType type, int64_t count);

    ElementType type() const { return type_; }
    int64_t count() const { return static_cast<int64_t>(bytes_.size()) / get_element_bytes(type_); }
    size_t size_in_bytes() const { return bytes_.size(); }
    /// Null if the buffer is empty.
    std::byte *data() { return bytes_.empty() ? nullptr : bytes_.data(); }
    const std::byte *data() const { return bytes_.empty() ? nullptr : bytes_.data(); }

    std::string_view bytes() const { return {reinterpret_cast<const char *>(data()), size_in_bytes()}; }

    double get(int64_t index) const;
    /// Rounds as round_to does.
    void set(int64_t index, double value);
    bool has_poison_value(int64_t index) const;

    bool operator==(const Buffer &) const = default;

private:
    ElementType type_ = ElementType::f32;
    std::vector<std::byte> bytes_;
};

}  // namespace convc
