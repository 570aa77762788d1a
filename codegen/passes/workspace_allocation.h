// Moves each heap allocation into the kernel's `workspace` argument, at a constant offset.
#pragma once

#include <Halide.h>

namespace convc {

struct WorkspaceAllocation {
    Halide::Internal::Stmt body;
    int64_t bytes;
};

/// Allocations start on cache lines after `reserved_bytes`. They never overlap, because LLVM assumes that buffers with
/// different names do not alias. Throws std::logic_error for an allocation whose size is not constant.
WorkspaceAllocation allocate_in_workspace(const Halide::Internal::Stmt &body, int64_t reserved_bytes);

}  // namespace convc
