// A plan: an algorithm, its parameters and schedule parameters. docs/plans.md explains each, under the key in the
// comment. planner/plan_text.h prints and parses plans.
#pragma once

#include <array>
#include <string>

namespace convc {

/// The dimension along which the microkernel is vectorized.
enum class VectorDim { filters, groups, pixels, channels };

/// The inner of the two loops around the register tile.
enum class InnerLoop { pixels, filters };

/// Which tensors of the next block are prefetched.
enum class PrefetchedTensors { none, input, all };

struct Plan {
    /// Algorithm::name.
    std::string algorithm;

    // The variant: the parameters that change the arithmetic, and so the rounding.
    /// The values of the algorithm's own keys, in the order of Algorithm::parameter_keys.
    std::array<int, 4> parameters = {1, 1, 1, 1};
    VectorDim vector_dim = VectorDim::filters;  // lanes
    int reduction_split = 1;                    // depth: the input channels that share a vector with the filters
    int dot = 1;                                // dot: the input channels that one instruction sums in a lane

    // The schedule.
    /// registers: the register tile. The extent along `vector_dim` counts vectors.
    int register_rows = 1, register_columns = 1, register_filters = 1;
    int block_images = 1, block_rows = 1, block_columns = 1;  // block, in tiles
    int slice = 1;                                            // slice: the output channels of a block
    int epilogue_width = 1;                                   // finish: the tiles that share one pass of the epilogue
    bool skips_input_packing = false;                         // input
    bool uses_im2col = false;                                 // flat
    bool unrolls_window = false;                              // slide
    InnerLoop inner_loop = InnerLoop::pixels;                 // inner
    bool slices_outermost = false;                            // outer
    PrefetchedTensors prefetched_tensors = PrefetchedTensors::none;  // prefetch
    bool prefetches_weights = false;                                 // stream

    bool operator==(const Plan &) const = default;
};

}  // namespace convc
