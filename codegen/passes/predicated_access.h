// Lowers a predicated load or store to the cheapest form that an instruction set has: a mask, an address select or a
// branch.
#pragma once

#include <Halide.h>

#include "generators/common/intrinsics.h"
#include "target/isa.h"

namespace convc {

/// The expressions of `access` are scalars, or have as many lanes as the value.
Halide::Expr lower_load(Halide::Type type, const MemoryAccess &access, const Isa &isa);
Halide::Internal::Stmt lower_store(const Halide::Expr &value, const MemoryAccess &access, const Isa &isa);

/// A scalar that is true if `condition` holds in all lanes.
Halide::Expr test_all_lanes(const Halide::Expr &condition);

Halide::Expr make_unpredicated_load(Halide::Type type, const std::string &buffer, const Halide::Expr &index);
Halide::Internal::Stmt make_unpredicated_store(const std::string &buffer, const Halide::Expr &value,
                                               const Halide::Expr &index);

/// The pointer `buffer` plus `bytes`.
Halide::Expr offset_pointer(const std::string &buffer, const Halide::Expr &bytes);

}  // namespace convc
