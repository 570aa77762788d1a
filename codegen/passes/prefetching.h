// Inserts the prefetches that a schedule has planned. Both passes throw std::logic_error if their tag matches nothing.
#pragma once

#include "schedules/common/pipeline.h"

namespace convc {

Halide::Internal::Stmt insert_tensor_prefetch(const Halide::Internal::Stmt &body, const TensorPrefetch &prefetch);
Halide::Internal::Stmt insert_weight_prefetch(const Halide::Internal::Stmt &body, const WeightPrefetch &prefetch);

}  // namespace convc
