// Replaces the opaque calls of generators/common/intrinsics.h with Halide IR.
#pragma once

#include <Halide.h>

#include "target/isa.h"

namespace convc {

/// Also removes the allocations of the Funcs whose values were stores.
Halide::Internal::Stmt lower_intrinsics_for_isa(const Halide::Internal::Stmt &body, const Isa &isa);

}  // namespace convc
