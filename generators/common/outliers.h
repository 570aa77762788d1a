// Decides whether a block may contain an outlier: an input more than 1e6 times the median magnitude of its image's
// nonzero inputs. docs/accuracy.md excludes outliers from the error bound of the other outputs.
//
// The block's peak is exact, and comes from the caller. The median of the whole image is bounded from a sample of
// vectors at quasi-random positions: the peak is accepted if under a quarter of the nonzero samples are 1e6 times
// smaller.
#pragma once

#include "generators/common/block_tensors.h"

namespace convc {

inline constexpr int outlier_sample_vector_count = 32;

/// The columns of the tensor that hold one image. A flattened layer has all its images in one row.
struct ImageColumns {
    Halide::Expr first, count;
};

/// `peak(n)` is an upper bound of the magnitudes in image n of the block. Returns a scheduled Func (n) of booleans.
Halide::Func define_outlier_test(const Layer &layer, const BlockTensors &tensors, const ImageColumns &columns,
                                 const Halide::Func &peak, int vector_width);

}  // namespace convc
