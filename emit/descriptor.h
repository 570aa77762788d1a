// Converts a Problem to the runtime's Descriptor.
#pragma once

#include <span>

#include "runtime/run.h"
#include "schedules/common/problem.h"

namespace convc {

/// The result points into `kernels`.
Descriptor make_descriptor(const Problem &problem, std::span<const IsaKernel> kernels);

}  // namespace convc
