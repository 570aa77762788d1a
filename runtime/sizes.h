// The run-time size arguments of a layer with dynamic dimensions.
#pragma once

#include <stdint.h>

namespace convc {

/// The value of each `?` in a layer. Members for static dimensions are ignored.
struct DynamicSizes {
    int batch, height, width;
    /// [input, residual, output][axis]: the strides in elements of the three outer axes, in memory order.
    int64_t pitches[3][3];
};

}  // namespace convc
