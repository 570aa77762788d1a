// Plans software prefetches. While a block multiplies, the path to memory would otherwise be idle.
#pragma once

#include "schedules/common/tiled_kernel.h"
#include "schedules/common/tiled_stages.h"

namespace convc {

/// Distributes the next block's cache lines evenly over this block's register tiles.
std::vector<TensorPrefetch> plan_tensor_prefetches(const TiledKernel &kernel, const BlockTensors &tensors,
                                                   const Reduction &reduction);

/// The packed weights are in the order of their first use. The first register tile to use a panel would stall on it,
/// so a pointer runs ahead through the slice at a constant rate.
std::optional<WeightPrefetch> plan_weight_prefetch(const TiledKernel &kernel, const BlockTensors &tensors,
                                                   const Reduction &reduction);

}  // namespace convc
