// Winograd's three transforms along one axis, as expressions. The points p and -p share their even and odd terms.
#pragma once

#include <Halide.h>

#include <functional>
#include <vector>

#include "generators/winograd/matrices.h"

namespace convc {

/// A short vector, as a function of its index.
using Samples = std::function<Halide::Expr(int)>;

/// B inputs: one value for each point.
std::vector<Halide::Expr> transform_inputs(const WinogradMatrices &matrices, const Samples &input);

/// G taps: one value for each point.
std::vector<Halide::Expr> transform_taps(const WinogradMatrices &matrices, const Samples &tap);

/// A sums: one value for each output of the tile.
std::vector<Halide::Expr> transform_sums(const WinogradMatrices &matrices, const Samples &sum);

}  // namespace convc
