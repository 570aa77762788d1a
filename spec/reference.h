// The reference convolution: naive loops in double precision. It shares only runtime/geometry.h with the kernels.
#pragma once

#include <cstdint>
#include <vector>

#include "spec/operands.h"

namespace convc {

/// The coordinates of a pixel. `image` is the index in the batch.
struct Pixel {
    int image, row, column;
};

constexpr int64_t get_offset(const Strides &strides, const Pixel &pixel, int channel) {
    return pixel.image * strides.image + pixel.row * strides.row + pixel.column * strides.column +
           channel * strides.channel;
}

/// An input is an outlier if its magnitude exceeds outlier_ratio times the median magnitude of the nonzero finite
/// inputs of its image.
inline constexpr double outlier_ratio = 1e6;

/// The exact outputs at a set of pixels, before rounding to the output type.
struct Reference {
    Layer layer;
    std::vector<Pixel> pixels;   // sorted by image
    std::vector<double> values;  // [pixel][filter]
    /// [pixel][filter]: the magnitude S that the error bound is relative to. It is the maximum finite value of
    /// sum |x| |w| + |bias| + |residual| over the outputs of the same image and filter. For an output whose window
    /// contains no outlier, the maximum is taken only over such outputs.
    std::vector<double> error_scales;
};

/// Evaluates every pixel, in the order image, row, column. 10^9 multiplications take about a second.
Reference compute_reference(const Operands &operands);

/// Evaluates every pixel if that needs at most about `max_multiply_count` multiplications. Otherwise it evaluates a
/// seeded random sample that is biased towards the borders and includes the first and the last image.
Reference compute_sampled_reference(const Operands &operands, double max_multiply_count = 2e8, uint32_t seed = 1);

}  // namespace convc
