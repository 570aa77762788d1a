// An N-dimensional array: a shape and dense elements in row-major order.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "spec/buffer.h"

namespace convc {

using Shape = std::vector<int64_t>;

struct Array {
    Shape shape;
    Buffer elements;
};

/// "3x3x1x8", or "scalar".
std::string to_string(const Shape &shape);

/// Axis n of the result is axis `order[n]` of `array`, as in numpy.transpose.
Array transpose_array(const Array &array, const std::vector<int> &order);

/// Conversion to a floating-point type rounds. Conversion to an integer type must be exact, or an InputError names the
/// first element that is not representable.
Buffer convert_elements(Buffer elements, ElementType type);

/// Like convert_elements, but also throws an InputError if a result is infinite or NaN.
Buffer convert_finite_elements(Buffer elements, ElementType type);

/// Throws an InputError if `extent` exceeds max_extent.
int narrow_extent(int64_t extent);

}  // namespace convc
