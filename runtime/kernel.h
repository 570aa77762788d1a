// The binary interface between a compiled kernel and the runtime.
//
// One call of a kernel computes one block of the output. The tile scheduler iterates over the grid of blocks,
// distributes them over threads and gives each thread a private workspace.
#pragma once

#include <stdint.h>

namespace convc {

inline constexpr int cache_line_bytes = 64;

/// Indices into a kernel's `sizes` argument. A kernel reads only the entries that are dynamic in its layer.
enum Size {
    size_batch,
    size_input_height,
    size_input_width,
    size_output_height,
    size_output_width,
    size_pad_top,
    size_pad_left,
    // Four strides each, in elements: image, row, column, channel.
    size_input_strides,
    size_residual_strides = size_input_strides + 4,
    size_output_strides = size_residual_strides + 4,
    size_count = size_output_strides + 4
};

/// The tiling of the output into blocks. Blocks at the borders may be partial; the kernel stores only valid outputs.
struct Grid {
    int images, rows, columns;                      // the extents of one block
    int slices;                                     // the number of output-channel blocks
    int origin_offset_rows, origin_offset_columns;  // the first block starts at minus these coordinates
    bool flattens_spatial_dims;                     // the grid covers 1 x 1 x (batch * height * width) pixels
    bool slices_outermost;                          // otherwise the output-channel loop is innermost
};

/// `image`, `row` and `column` are the block's origin, so the first block has row = -origin_offset_rows. `slice` is the
/// index of the output-channel block. `packed` and `workspace` are aligned to a cache line. Returns 1 if the
/// block failed an accuracy check and was computed by its fallback, and otherwise 0.
using ComputeBlock = int (*)(const void *input, const void *residual, const void *packed, void *output, void *workspace,
                             const int64_t *sizes, int image, int row, int column, int slice);

/// `packed` is aligned to a cache line. `bias` and `scale` are read only if the layer has them. Returns 0.
using PackWeights = int (*)(const void *weights, const void *bias, const void *scale, void *packed);

/// A kernel's metadata. The sizes are for one thread and exclude alignment padding.
struct KernelInfo {
    Grid grid;
    int64_t packed_bytes, workspace_bytes;
};

struct Kernel {
    KernelInfo shape;
    PackWeights pack;
    ComputeBlock compute;
};

}  // namespace convc
