// Counts the blocks of a layer that fail their accuracy check and take the slower fallback.
#pragma once

#include <cstdint>
#include <memory>

#include "runtime/kernel.h"
#include "schedules/common/problem.h"
#include "spec/operands.h"

namespace convc {

struct FallbackCount {
    int64_t block_count = 0, fallback_block_count = 0;
};

/// Runs the kernel once, on the calling thread.
FallbackCount count_fallback_blocks(Problem problem, const Kernel &kernel, const Operands &operands);

}  // namespace convc
