// Direct convolution as an algorithm. It accepts every layer, and its time does not depend on the data.
#pragma once

#include "schedules/common/tiled_kernel.h"

namespace convc {

extern const Algorithm direct_algorithm;

/// A direct kernel as the child of another implementation, whose own weights take `packed_offset` floats.
std::unique_ptr<TiledKernel> make_direct_kernel(const Problem &problem, const Plan &plan, int64_t packed_offset);

}  // namespace convc
