// Paired products: three input channels for two multiplies, on processors whose adders are separate from their
// multipliers. By Winograd's inner-product identity,
//
//     a0 b0 + a1 b1 + a2 b2 = (a0 + b1)(a1 + b0) + a2 b2 - a0 a1 - b0 b1,
//
// where the last two terms depend on one pixel and on one filter only. The channels are split into thirds, one for
// each role. The kernel must be 1x1.
//
// The rounding error grows with |a| |b| instead of sum |a_c| |b_c|. Three measures bound it:
// - Each pixel and each filter is scaled by a power of two to a mean square near 1.
// - The signs of a0 and b0 are flipped together in an irregular pattern of period 8, so that the correction terms
//   cancel as they accumulate.
// - Each call checks that every filter has enough weight where the image's largest pixel in the block has its energy.
//   Otherwise, and for outliers and values that are not finite, the call falls back to plain products.
#pragma once

#include <array>
#include <functional>

#include "generators/common/reduction.h"

namespace convc {

inline constexpr int paired_role_count = 3;
/// The low bits of a pixel's energy are replaced by its index, so that one maximum finds both.
inline constexpr int max_paired_pixels = 1 << 12;

/// Selects one of several values per pixel or per filter.
inline const Halide::Var value_index{"value_index"};

struct PairedWeights {
    Halide::Func moments;  // (k): the sum of squares, and the sum of b0 b1
    Halide::Func scaled;   // (k, c), with c = 3 x step + role
    /// (k, value_index): the values of PairedFilterValue.
    Halide::Func filter_values;
};

enum PairedFilterValue { paired_scale, paired_correction, paired_min_overlap, paired_filter_value_count };

/// `weights` is (c, k, g, tx, ty).
PairedWeights define_paired_weights(const Halide::Func &weights, int channel_count);

struct PairedPixels {
    /// (lane, x, value_index, y, n) and (x, value_index, y, n): the sum of squares, and the sum of a0 a1.
    Halide::Func lane_moments, moments;
    /// (x, value_index, y, n): the factor that scales the pixel, its inverse, and the scaled sum of a0 a1.
    Halide::Func scales;
    /// (c, value_index, x, y, n): the scaled input of step c in the role value_index.
    Halide::Func scaled;
};

/// `input` is (c, value_index, x, y, n), and is 0 for c beyond the step count.
PairedPixels define_paired_pixels(const Halide::Func &input, int channel_count, int vector_width);

struct PairedCheck {
    /// (n): the energy and the index of the largest pixel, and an upper bound of its magnitudes.
    Halide::Func largest_pixel, peak;
    /// (k, n): its sum of |a| |b| with each filter, over a quarter of the channels and, if that fails, over all.
    std::array<Halide::Func, 2> overlaps;
    /// (n): whether all filters reach their minimum overlap.
    std::array<Halide::Func, 2> is_sufficient;
};

struct PairedBlock {
    int column_count, row_count, filter_count, channel_count;
};

/// `weights` is (c, k), with c = 3 x step + role.
PairedCheck define_paired_check(const PairedBlock &block, const PairedPixels &pixels, const Halide::Func &weights,
                                const Halide::Func &filter_values);

struct PairedProducts {
    Reduction reduction;
    Halide::Func pixel_corrections;  // (x, y, n)
};

/// Uses plain products unless `is_safe`.
PairedProducts define_paired_products(int channel_count, const PairedPixels &pixels, const Halide::Func &weights,
                                      const Halide::Func &filter_values, const Halide::Func &bias,
                                      const Halide::Expr &is_safe);

}  // namespace convc
