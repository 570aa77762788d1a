// Interleaves, deinterleaves and transposes in registers.
#pragma once

#include <Halide.h>

namespace convc {

/// Rewrites each strided or interleaving load from a stage in registers as shuffles of that stage's vectors. Otherwise
/// the load would span several of them, which forces the stage into memory and causes store-forwarding stalls.
Halide::Internal::Stmt shuffle_in_registers(const Halide::Internal::Stmt &body, int vector_width);

}  // namespace convc
