// Inputs and weights on which fast convolution algorithms lose accuracy.
#pragma once

#include <span>
#include <string_view>

#include "spec/operands.h"
#include "tests/common/random_layer.h"

namespace convc {

/// Rewrites the input or the weights of random operands.
struct Distribution {
    std::string_view name;
    void (*apply)(Operands &operands, Rng &rng);
};

/// The first of each leaves the operands unchanged.
std::span<const Distribution> get_input_distributions();
std::span<const Distribution> get_weight_distributions();

/// A standard normal variate.
double draw_normal(Rng &rng);

}  // namespace convc
