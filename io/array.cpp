#include "io/array.h"

#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "spec/layer_text.h"
#include "support/error.h"

namespace convc {

std::string to_string(const Shape &shape) {
    return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

Array transpose_array(const Array &array, const std::vector<int> &order) {
    const int rank = static_cast<int>(order.size());
    Shape strides(rank, 1);
    for (int axis = rank - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * array.shape[axis];
    Array result{{}, Buffer(array.elements.type(), array.elements.count())};
    for (const int axis : order) result.shape.push_back(array.shape[axis]);
    for (int64_t index = 0; index < array.elements.count(); ++index) {
        int64_t rest = index, source = 0;
        for (int axis = rank - 1; axis >= 0; --axis) {
            source += rest % result.shape[axis] * strides[order[axis]];
            rest /= result.shape[axis];
        }
        result.elements.set(index, array.elements.get(source));
    }
    return result;
}

Buffer convert_elements(Buffer elements, ElementType type) {
    if (elements.type() == type) return elements;
    if (elements.type() == ElementType::u16 && !is_integer(type) && get_element_bytes(type) == 2) {
        throw_input_error("uint16 elements could be numbers or the bits of {}; save them as float32", to_string(type));
    }
    Buffer result(type, elements.count());
    for (int64_t index = 0; index < elements.count(); ++index) {
        const double value = elements.get(index);
        result.set(index, value);
        if (is_integer(type) && result.get(index) != value) {
            throw_input_error("element {} is {}, which {} cannot hold", index, value, to_string(type));
        }
    }
    return result;
}

Buffer convert_finite_elements(Buffer elements, ElementType type) {
    elements = convert_elements(std::move(elements), type);
    for (int64_t index = 0; index < elements.count(); ++index) {
        if (!std::isfinite(elements.get(index))) throw_input_error("element {} is not finite", index);
    }
    return elements;
}

int narrow_extent(int64_t extent) {
    if (extent > max_extent) throw_input_error("an axis of {} elements exceeds the limit of {}", extent, max_extent);
    return static_cast<int>(extent);
}

}  // namespace convc
