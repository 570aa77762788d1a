#include "runtime/strided_region.h"

#include "runtime/phases.h"

namespace convc {
namespace {

/// The GCD of the strides of the axes outside `inner`. Every subtensor over the remaining axes starts at a multiple of
/// it. Returns 0 if there is only one such subtensor.
int64_t compute_outer_period(const StridedRegion &tensor, int inner) {
    int64_t period = 0;
    for (int axis = 0; axis < inner; ++axis)
        if (tensor.has_multiple_indices(axis)) period = compute_gcd(period, tensor.byte_strides[axis]);
    return period;
}

}  // namespace

// Modulo a common period, all subtensors of a tensor map to one interval. If the two intervals are disjoint, so are the
// tensors.
bool are_interleaved(const void *first, const StridedRegion &a, const void *second, const StridedRegion &b) {
    const auto distance =
        static_cast<int64_t>(reinterpret_cast<uintptr_t>(second) - reinterpret_cast<uintptr_t>(first));
    for (int inner_a = 3; inner_a > 0; --inner_a) {
        for (int inner_b = 3; inner_b > 0; --inner_b) {
            const int64_t period = compute_gcd(compute_outer_period(a, inner_a), compute_outer_period(b, inner_b));
            if (period == 0) continue;
            const int64_t offset = (distance % period + period) % period;
            if (offset >= a.byte_extents[inner_a] && offset + b.byte_extents[inner_b] <= period) return true;
        }
    }
    return false;
}

bool is_same_region(const void *first, const StridedRegion &a, const void *second, const StridedRegion &b) {
    for (int axis = 0; axis < 4; ++axis)
        if (a.byte_extents[axis] != b.byte_extents[axis]) return false;
    return first == second;
}

}  // namespace convc
