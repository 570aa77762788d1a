// Aliasing checks for strided tensors.
#pragma once

#include <stdint.h>

namespace convc {

/// The memory that a tensor occupies, relative to its address. Axes are in memory order, the outermost first.
struct StridedRegion {
    int64_t byte_strides[4];
    int64_t byte_extents[4];  // from the first element to the end of the last, over this axis and all inner ones

    int64_t get_byte_extent() const { return byte_extents[0]; }
    bool has_multiple_indices(int axis) const { return byte_extents[axis] > byte_extents[axis + 1]; }
};

inline bool ranges_overlap(const void *first, int64_t first_bytes, const void *second, int64_t second_bytes) {
    const auto a = reinterpret_cast<uintptr_t>(first), b = reinterpret_cast<uintptr_t>(second);
    return a < b + second_bytes && b < a + first_bytes;
}

/// Whether each tensor provably lies in the stride padding of the other, as do two channel slices or two crops of one
/// larger tensor.
bool are_interleaved(const void *first, const StridedRegion &a, const void *second, const StridedRegion &b);

inline bool regions_overlap(const void *first, const StridedRegion &a, const void *second, const StridedRegion &b) {
    return ranges_overlap(first, a.get_byte_extent(), second, b.get_byte_extent()) &&
           !are_interleaved(first, a, second, b);
}

/// Whether two tensors of equal shape have the same address for every element.
bool is_same_region(const void *first, const StridedRegion &a, const void *second, const StridedRegion &b);

}  // namespace convc
