#include "generators/winograd/matrices.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <tuple>

namespace convc {
namespace {

/// The fraction p / q. A polynomial of degree d has the value sum c[i] p^i q^(d - i) there, even where q is 0.
struct Point {
    double p, q = 1;
    double evaluate_monomial(int exponent, int degree) const {
        return std::pow(p, exponent) * std::pow(q, degree - exponent);
    }
};

/// With this sign, its factor q x - p is 1.
constexpr Point infinity{-1, 0};

/// Short binary fractions, so that B and A are exact in single precision, with nearly the minimum error growth.
std::vector<double> get_positive_points(int points) {
    switch (points) {
    case 3:
    case 4: return {1};
    case 5: return {0.375, 1.25};
    case 6: return {0.625, 1.5};
    case 7: return {1, 1.5, 0.25};
    case 8: return {1, 2, 0.5};
    case 9: return {1, 2.5, 0.75, 0.25};
    case 10: return {0.875, 1.125, 2.25, 0.5};
    default: return {};
    }
}

std::vector<Point> get_float_points(int count) {
    std::vector<Point> points;
    for (const double point : get_positive_points(count)) points.insert(points.end(), {{point}, {-point}});
    if (count % 2 == 0) points.push_back({0});
    points.push_back(infinity);
    return points;
}

/// No two of these are equal modulo 4, so G's denominator holds 2 only once and a 32-bit sum loses one bit an axis.
/// Transformed along both axes, 8-bit inputs stay within 16 bits.
std::vector<Point> get_integer_points(int count) {
    constexpr std::array<Point, max_integer_points - 1> finite{{{1}, {-1}, {0}, {2}, {-1, 2}}};
    std::vector<Point> points(finite.begin(), finite.begin() + count - 1);
    points.push_back(infinity);
    return points;
}

/// The coefficients of the product of (q x - p), lowest power first, padded to `size`.
std::vector<double> expand_polynomial(const std::vector<Point> &roots, int size) {
    std::vector<double> coefficients(size);
    coefficients[0] = 1;
    for (const auto [p, q] : roots)
        for (int power = size - 1; power >= 0; --power)
            coefficients[power] = (power > 0 ? q * coefficients[power - 1] : 0) - p * coefficients[power];
    return coefficients;
}

double compute_squared_norm(const std::vector<double> &row) {
    return std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
}

/// For a filter whose nonzero taps are [first, end).
double compute_error_growth(const WinogradMatrices &matrices, int first, int end) {
    double max_variance = 0;
    for (const auto &output : matrices.outputs) {
        double variance = 0;
        for (size_t p = 0; p < output.size(); ++p)
            variance += output[p] * output[p] *
                        compute_squared_norm({matrices.taps[p].begin() + first, matrices.taps[p].begin() + end}) *
                        compute_squared_norm(matrices.inputs[p]);
        max_variance = std::max(max_variance, variance);
    }
    return std::sqrt(max_variance / (end - first));
}

/// Lagrange interpolation, transposed: G and A evaluate polynomials at the points, and B holds the basis.
WinogradMatrices derive_matrices(int tile, int taps, bool is_integer) {
    const int count = tile + taps - 1;
    const std::vector<Point> points = is_integer ? get_integer_points(count) : get_float_points(count);
    WinogradMatrices matrices{Matrix(count), Matrix(count, std::vector<double>(taps)),
                              Matrix(tile, std::vector<double>(count)),
                              std::min((count - 1) / 2, is_integer ? 1 : count)};
    std::vector<double> denominators(count, 1);
    for (int i = 0; i < count; ++i) {
        std::vector<Point> others = points;
        others.erase(others.begin() + i);
        matrices.inputs[i] = expand_polynomial(others, count);
        for (const auto [p, q] : others) denominators[i] *= q * points[i].p - p * points[i].q;
        if (is_integer) matrices.scale = std::lcm(matrices.scale, static_cast<int>(denominators[i]));
    }
    for (int i = 0; i < count; ++i) {
        for (int tap = 0; tap < taps; ++tap)
            matrices.taps[i][tap] = points[i].evaluate_monomial(tap, taps - 1) * matrices.scale / denominators[i];
        for (int output = 0; output < tile; ++output)
            matrices.outputs[output][i] = points[i].evaluate_monomial(output, tile - 1);
    }
    for (int tap = 0; tap < taps; ++tap)
        matrices.tap_error_growth.push_back(compute_error_growth(matrices, tap, tap + 1));
    matrices.error_growth = compute_error_growth(matrices, 0, taps);
    return matrices;
}

}  // namespace

double WinogradMatrices::get_max_tap_gain() const {
    double max_gain = 0;
    for (const auto &row : taps)
        max_gain = std::max(max_gain, std::ranges::fold_left(
                                          row, 0.0, [](double sum, double factor) { return sum + std::abs(factor); }));
    return max_gain;
}

const WinogradMatrices &get_winograd_matrices(int tile, int taps, bool is_integer) {
    static const auto all = [] {
        std::map<std::tuple<int, int, bool>, WinogradMatrices> table;
        for (const bool is_integer : {false, true})
            for (int m = 1; m <= max_winograd_points; ++m)
                for (int r = 1; m + r - 1 <= (is_integer ? max_integer_points : max_winograd_points); ++r)
                    table[{m, r, is_integer}] = derive_matrices(m, r, is_integer);
        return table;
    }();
    return all.at({tile, taps, is_integer});
}

}  // namespace convc
