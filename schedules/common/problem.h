// The input of planning: a layer, and the machine that it runs on.
#pragma once

#include "spec/layer.h"
#include "target/cpu.h"
#include "target/isa.h"

namespace convc {

struct Problem {
    Layer layer;
    Isa isa;
    Cpu cpu;
    int threads = 1;
    /// Whether other layers evict the weights from every cache between two calls, as in a large network.
    bool cold_weights = false;
};

}  // namespace convc
