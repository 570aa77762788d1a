// The loop variables of all generators and schedules. Coordinates are relative to the block that one call computes.
#pragma once

#include <Halide.h>

namespace convc::vars {

inline const Halide::Var c{"c"};                  // input channel
inline const Halide::Var k{"k"};                  // output channel (filter)
inline const Halide::Var g{"g"};                  // group
inline const Halide::Var p{"p"};                  // partial sum, where several lanes share one output
inline const Halide::Var x{"x"}, y{"y"}, n{"n"};  // tile column, tile row and image
inline const Halide::Var u{"u"};                  // input column
inline const Halide::Var sx{"sx"}, sy{"sy"};      // kernel segment along columns and rows; in a direct plan, the tap
inline const Halide::Var b{"b"}, a{"a"};          // interpolation point along columns and rows
inline const Halide::Var px{"px"}, py{"py"};      // phase of a transposed layer along columns and rows
inline const Halide::Var ox{"ox"}, oy{"oy"};      // output within a tile
inline const Halide::Var tx{"tx"}, ty{"ty"};      // tap along columns and rows
inline const Halide::Var lane{"lane"};            // vector lane

}  // namespace convc::vars
