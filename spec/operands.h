// The arrays of one call of a layer, and the generation of seeded random ones for tests and benchmarks.
#pragma once

#include <cstdint>

#include "spec/buffer.h"
#include "spec/layer.h"

namespace convc {

/// The memory layout is the one that a generated library takes, including pitches. Unused operands are empty.
struct Operands {
    Layer layer;  // has no dynamic sizes
    Buffer input, residual, weights, bias, scale;
};

/// A buffer of poison values that spans the tensor, including its stride padding.
Buffer make_poisoned_tensor(const Layer &layer, Tensor tensor);

/// Calls `visit(offset)` for the elements of a tensor in memory order, skipping the stride padding.
template <typename Visit>
void for_each_element(const Layer &layer, Tensor tensor, Visit visit) {
    const MemoryOrder sizes = to_memory_order(layer.layout, layer.extents(tensor));
    const MemoryOrder strides = to_memory_order(layer.layout, layer.strides(tensor));
    for (int64_t a = 0; a < sizes.of_axis[0]; ++a) {
        for (int64_t b = 0; b < sizes.of_axis[1]; ++b) {
            for (int64_t c = 0; c < sizes.of_axis[2]; ++c) {
                const int64_t start = a * strides.of_axis[0] + b * strides.of_axis[1] + c * strides.of_axis[2];
                for (int64_t d = 0; d < sizes.of_axis[3]; ++d) visit(start + d);
            }
        }
    }
}

/// Convert between a tensor with the layer's pitches and a dense one.
Buffer remove_stride_padding(const Layer &layer, Tensor tensor, const Buffer &padded);
Buffer add_stride_padding(const Layer &layer, Tensor tensor, const Buffer &dense);

enum class Values {
    random,         // over the whole range of integer types, and scaled so that few outputs saturate
    small_integers  // sums are exact in f32, so direct plans must match with a tolerance of 0
};

/// Dynamic sizes are bound by bind_dynamic_dims. Stride padding keeps the poison value, so reading it yields a NaN.
Operands make_random_operands(const Layer &layer, Values values = Values::random, uint32_t seed = 1);

}  // namespace convc
