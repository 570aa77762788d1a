// The matrices of Winograd's F(m, r), which computes m outputs of an r-tap filter with m + r - 1 multiplies:
//
//     outputs = A ((G taps) * (B inputs))
//
// They are derived from a choice of interpolation points. F(1, 1) is the plain product.
#pragma once

#include <vector>

namespace convc {

using Matrix = std::vector<std::vector<double>>;

/// More points lose too many bits in single precision, even along one axis.
inline constexpr int max_winograd_points = 10;
/// With more points, transformed 8-bit inputs exceed 16 bits.
inline constexpr int max_integer_points = 6;

/// The points are ordered as pairs p, -p, then single points, with infinity last.
struct WinogradMatrices {
    Matrix inputs;   // B: points x points
    Matrix taps;     // G: points x r
    Matrix outputs;  // A: m x points
    int pair_count;
    int scale = 1;  // G, and so each output, is multiplied by this, which keeps transformed integer weights integral
    /// The factor by which rounding errors exceed those of a direct sum: the root mean square of an output's products
    /// over that of the direct products. It is given for a filter with only one tap, and for one with equal taps.
    std::vector<double> tap_error_growth;
    double error_growth = 0;

    /// The maximum ratio of a transformed tap to the largest tap.
    double get_max_tap_gain() const;
};

const WinogradMatrices &get_winograd_matrices(int tile, int taps, bool is_integer);

}  // namespace convc
