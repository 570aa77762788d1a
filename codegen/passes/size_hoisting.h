// Loads each entry of the kernel's `sizes` argument once, at the start. LLVM hoists no load out of a branch, and so no
// product with a stride either.
#pragma once

#include <Halide.h>

namespace convc {

Halide::Internal::Stmt hoist_size_loads(const Halide::Internal::Stmt &body);

}  // namespace convc
