// Generates seeded random layers that cover every key and are small enough to verify at every output.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

#include "spec/layer.h"

namespace convc {

/// Avoids the standard distributions, which are implementation-defined, so that a seed gives the same case everywhere.
class Rng {
public:
    explicit Rng(uint32_t seed) : engine_(seed) {}

    int uniform_int(int min_value, int max_value) {
        return min_value + static_cast<int>(engine_() % (max_value - min_value + 1));
    }
    bool one_in(int count) { return uniform_int(1, count) == 1; }

    template <typename Range>
    auto pick(const Range &range) {
        return *std::next(std::begin(range), uniform_int(0, static_cast<int>(std::size(range)) - 1));
    }
    template <typename Value>
    Value pick(std::initializer_list<Value> values) {
        return pick<std::initializer_list<Value>>(values);
    }

private:
    std::mt19937 engine_;
};

/// A valid layer, which may have `?` and any weight_type.
Layer make_random_layer(Rng &rng);

}  // namespace convc
