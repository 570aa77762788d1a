// Everything that the runtime knows about a layer. Generated libraries hold it as constant data.
#pragma once

#include <stdint.h>

#include "runtime/kernel.h"
#include "runtime/shapes.h"

namespace convc {

/// A layer's kernel for one instruction set.
struct IsaKernel {
    int isa;       // an index into runtime/isa_table.h
    uint64_t tag;  // stored in the packed weights; differs between layers, instruction sets and plans
    Kernel kernel;
};

/// What the overflow check of a layer with i8 weights needs. All zero for other layers.
struct ReductionInfo {
    int group_count;
    int min_input, max_input;  // after subtracting the zero point
    /// The strides of the user's weights, in elements. Filters and channels are indexed within their group.
    int64_t group_stride, filter_stride, channel_stride, row_stride, column_stride;
};

struct Descriptor {
    LayerShape shape;
    int64_t weight_count;
    int weight_bytes;  // 4 for f32, 2 for bf16, 1 for i8, whose bias is i32
    bool bias, scale;
    ReductionInfo reduction;
    int threads;
    int kernel_count;
    const IsaKernel *kernels;  // from the oldest instruction set to the newest
};

}  // namespace convc
