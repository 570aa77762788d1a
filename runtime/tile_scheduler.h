// The tile scheduler: calls a kernel once for each block of its grid, on the calling thread or on a pool with work
// stealing.
#pragma once

#include "runtime/convc.h"
#include "runtime/kernel.h"

namespace convc {

/// The grid as four nested loops, the innermost first.
struct BlockLoops {
    enum Coordinate { image, row, column, channel_block };
    struct Loop {
        Coordinate coordinate;
        int first, step, count;
    } loops[4];
    int64_t block_count;
};

/// For an output of `batch` x `height` x `width` pixels.
BlockLoops make_block_loops(const Grid &grid, int batch, int height, int width);

/// The kernel arguments that are the same for every block of a call.
struct BlockArguments {
    const void *input, *residual, *packed;
    void *output;
    const int64_t *sizes;
};

inline char *align_to_cache_line(const void *pointer) {
    return const_cast<char *>(static_cast<const char *>(pointer)) +
           -reinterpret_cast<uintptr_t>(pointer) % cache_line_bytes;
}

/// The total for `worker_count` workers, including alignment padding.
int64_t get_workspace_bytes(const KernelInfo &info, int worker_count);

/// `pool` is used only with more than one worker.
void run_tiles(const Kernel &kernel, const BlockLoops &loops, const BlockArguments &arguments, void *workspace,
               const convc_pool *pool, int worker_count);

}  // namespace convc
