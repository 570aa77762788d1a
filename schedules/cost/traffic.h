// The half of the cost model that counts the bytes which move between cache levels.
#pragma once

#include "schedules/cost/workload.h"

namespace convc {

/// Cycles, summed over threads. "l2" traffic moves between L1 and L2, and "memory" traffic comes from L3 or DRAM.
struct TrafficCycles {
    double input_l2, products_l2, operands_l2, output_l2;
    double input_memory, workspace_memory, weights_memory, output_memory;
    double prefetch_instructions;
    /// The fraction of prefetched lines that are still in L2 when they are used.
    double retained_prefetch_fraction;
    /// Whether the hardware prefetcher keeps ahead of the tensors, so that no access stalls.
    bool is_hardware_prefetched;
};

TrafficCycles estimate_traffic_cycles(const Workload &workload);

}  // namespace convc
