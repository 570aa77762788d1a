// The runtime's entry points: argument checks, dispatch, packing and execution of a layer. Generated libraries and JIT
// kernels differ only in their Descriptor. pack_layer and run_layer return a status from convc.h.
#pragma once

#include "runtime/convc.h"
#include "runtime/descriptor.h"
#include "runtime/sizes.h"

namespace convc {

/// The buffer sizes that a caller must provide. They suffice for every kernel of the layer and any alignment.
int64_t get_packed_bytes(const Descriptor &layer);
int64_t get_workspace_bytes(const Descriptor &layer);

/// The kernel for the newest instruction set that this CPU supports, or null.
const IsaKernel *select_kernel(const Descriptor &layer);

int pack_layer(const Descriptor &layer, const void *weights, const void *bias, const void *scale, void *packed);

/// `sizes` may be null for a layer without `?`.
int run_layer(const Descriptor &layer, const void *input, const void *residual, const void *packed, void *output,
              void *workspace, const DynamicSizes *sizes, const convc_pool *pool);

}  // namespace convc
