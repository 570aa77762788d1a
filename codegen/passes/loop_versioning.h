// Loop versioning for the interior of a tensor. Where any access might cross a boundary, its predicate costs as much as
// its arithmetic. Most tiles are in the interior, so their code gets a second version without predicates.
#pragma once

#include "schedules/common/pipeline.h"

namespace convc {

/// Applies to the load and store intrinsics, before they are lowered. Throws std::logic_error if the register tile's
/// tag matches nothing.
Halide::Internal::Stmt version_loops(const Halide::Internal::Stmt &body, const LoopVersioning &versioning);

}  // namespace convc
