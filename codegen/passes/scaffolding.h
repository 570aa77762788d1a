// Passes on the code that Halide adds for its own calling convention, which a standalone kernel does not have.
#pragma once

#include "schedules/common/pipeline.h"

namespace convc {

/// Removes the pipeline's output stage, and the code that unpacks and checks its buffer. Throws std::logic_error if the
/// tag matches no stage.
Halide::Internal::Stmt remove_root_stage(const Halide::Internal::Stmt &body, const StageTag &root);

/// Makes each failed assertion print its condition and abort, instead of calling Halide's runtime.
Halide::Internal::Stmt abort_on_assertions(const Halide::Internal::Stmt &body);

}  // namespace convc
