// The epilogue of a convolution: residual, activation and conversion to the output type.
#pragma once

#include "generators/common/arithmetic.h"

namespace convc {

/// `sum` includes the bias. `residual` is used only if the layer has one.
Halide::Expr apply_epilogue(const Arithmetic &arithmetic, const Halide::Expr &sum, const Halide::Expr &residual);

}  // namespace convc
