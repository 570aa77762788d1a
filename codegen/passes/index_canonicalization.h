// Accesses are lowered by the shape of their index vectors, which Halide does not always leave visible.
#pragma once

#include <Halide.h>

namespace convc {

/// Substitutes the lets that hold the index and the predicates of each access intrinsic. An index whose lanes are at
/// constant distances becomes a ramp, or a shuffle of one.
Halide::Internal::Stmt canonicalize_indices(const Halide::Internal::Stmt &body);

}  // namespace convc
