// Decides, before a block is computed, whether Winograd will keep the error bound on its inputs.
// docs/accuracy.md derives the test. For each image and filter it compares
//
//     an upper bound of the error:      the root of the sum over channels of (error gain) x (input energy of a cell)
//     a lower bound of sum |x| |w|:     its mean over some of the block's outputs
//
// The energies cover every input that the block reads, so they also reveal NaN, infinity and outliers.
#pragma once

#include "generators/common/block_tensors.h"
#include "generators/winograd/scan_axis.h"

namespace convc {

enum class CheckPrecision {
    /// Combines the largest cell of each channel, and averages over a few outputs.
    coarse,
    /// Evaluates each cell separately, and averages over all outputs. It accepts sparser data.
    fine
};

struct AccuracyCheckShape {
    const BlockGeometry &geometry;
    CheckPrecision precision;
    /// Vectors run along rows, and not over channels.
    bool scans_rows;
    /// The input Func has its channels fused into u if this is greater than 1, and is stored like that.
    int fused_channel_count;
    /// Reductions along a row have a multiple of this many terms.
    int row_vector_width;
    /// The input channels and the filters of the slice, padded to whole vectors.
    int channel_count, filter_count;
};

/// sx and sy are the polyphase classes, and x and y count cells.
struct AccuracyCheck {
    Halide::Func column_energies, cell_energies;     // (c, u, sy, y, n) and (c, sx, sy, x, y, n)
    Halide::Func max_energies, block_energy;         // (c, sx, sy, n) and (n), as the bits of a float
    Halide::Func column_magnitudes, tap_magnitudes;  // (c, u, ty, n): summed over the probed rows, then columns
    Halide::Func row_minimums, min_magnitudes;       // (c, u, sy, n) and (c, sx, sy, n): over tap rows, then columns
    Halide::Func filter_sums, filter_failures;       // (k, n)
    Halide::Func cell_variances, max_variances;      // (k, x, y, n) and (k, n), only with CheckPrecision::fine
    Halide::Func failures;                           // (n): not 0 if any filter may exceed the bound
    Halide::Func peak;                               // (n): an upper bound of the input's magnitudes
};

/// `input` is (c, u, y, n). `norms` is (k, c, sx, sy) and `allowances` is (k), both from weight_norms.h, with k
/// counting the slice's filters over all its groups.
AccuracyCheck define_accuracy_check(const AccuracyCheckShape &shape, const BlockTensors &tensors,
                                    const Halide::Func &input, const Halide::Func &norms,
                                    const Halide::Func &allowances);

/// The rows and columns of outputs over which the check averages sum |x| |w|.
std::pair<int, int> get_probe_extents(const ScanAxis &rows, const ScanAxis &columns, CheckPrecision precision);

}  // namespace convc
