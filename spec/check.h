// Compares a kernel's output with the reference. The commands, the tuner and the tests all use this comparison.
#pragma once

#include <cstdint>
#include <string>

#include "spec/buffer.h"
#include "spec/reference.h"

namespace convc {

/// The documented maximum error of an output, relative to its entry in Reference::error_scales.
inline constexpr double error_bound = 1e-5;

struct Comparison {
    int64_t mismatch_count = 0;  // outputs outside their bound, plus overwritten elements of stride padding
    std::string first_mismatch;  // its coordinates, actual value and expected value; empty if there is none
    /// The absolute error and the absolute bound of the output with the highest ratio of error to bound. Errors exclude
    /// the final rounding to an output type narrower than f32.
    double worst_error = 0, worst_bound = 0;
    double relative_error = 0;  // the maximum over all outputs of error / error scale
    bool passed() const { return mismatch_count == 0; }
};

/// `output` must have been initialised by make_poisoned_tensor(layer, Tensor::output). Each element must be the
/// rounding of a value within `tolerance` times its error scale of the reference, and NaN or infinite exactly where the
/// reference is. With weight_type=i8 it must equal the reference.
Comparison compare(const Reference &reference, const Buffer &output, double tolerance = error_bound);

}  // namespace convc
