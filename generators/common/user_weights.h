// The user's weights and biases as Funcs, and their division into the segments and phases of an AxisTiling.
#pragma once

#include <Halide.h>

#include "generators/common/axis_tiling.h"

namespace convc {

/// weights(c, k, g, tx, ty) as floats, read from the `weights` argument in any weight order. c and k are relative to
/// the group. Elements outside the array are 0.
Halide::Func define_user_weights(const Layer &layer);

/// The 32 bits (k, g) of the `bias` or `scale` argument. They are 0 outside the array, and if it is not `is_present`.
Halide::Func define_user_vector(const Layer &layer, const std::string &buffer_name, bool is_present);

/// From weights(c, k, g, tx, ty), which must be 0 at tx = -1, to segments(k, g, c, tx, ty, sx, sy, px, py) as doubles.
/// There tx and ty count the taps within a segment, and missing taps are 0.
Halide::Func define_segments(const Halide::Func &weights, const AxisTiling &rows, const AxisTiling &columns);

}  // namespace convc
