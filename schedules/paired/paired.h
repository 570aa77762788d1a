// Paired products as an algorithm, for 1x1 layers. Its plans are written `direct ... paired=true`.
#pragma once

#include "schedules/common/algorithm.h"

namespace convc {

extern const Algorithm paired_algorithm;

}  // namespace convc
