#include "generators/winograd/transforms.h"

#include <algorithm>
#include <cmath>

#include "generators/common/intrinsics.h"

namespace convc {
namespace {

using Halide::Expr;

struct Term {
    double factor;
    Expr value;
};

/// Starts from a term whose factor is 1, so that every further term is one addition or one fused multiply-add.
Expr sum_terms(std::vector<Term> terms) {
    std::erase_if(terms, [](const Term &term) { return term.factor == 0; });
    std::stable_partition(terms.begin(), terms.end(), [](const Term &term) { return term.factor == 1; });
    Expr sum;
    for (const auto &[factor, value] : terms) {
        const auto scale_by = [&value = value](double scale) {
            return scale == 1 ? value : value * Halide::Internal::make_const(value.type(), scale);
        };
        if (!sum.defined())
            sum = factor > 0 ? scale_by(factor) : -scale_by(-factor);
        else
            sum = add_barrier(factor > 0 ? sum + scale_by(factor) : sum - scale_by(-factor));
    }
    return sum;
}

Expr multiply_row(const std::vector<double> &row, const Samples &sample) {
    std::vector<Term> terms;
    terms.reserve(row.size());
    for (int i = 0; i < static_cast<int>(row.size()); ++i) terms.push_back({row[i], sample(i)});
    return sum_terms(terms);
}

}  // namespace

std::vector<Expr> transform_inputs(const WinogradMatrices &matrices, const Samples &input) {
    std::vector<Expr> values;
    // The row of a point p is (x + p) Q(x), and that of -p is (x - p) Q(x), so they share the sums for x Q and Q.
    while (static_cast<int>(values.size()) < 2 * matrices.pair_count) {
        const auto &plus = matrices.inputs[values.size()], &minus = matrices.inputs[values.size() + 1];
        const double point = matrices.outputs[1][values.size()];
        std::vector<double> q(plus.size());
        std::ranges::transform(plus, minus, q.begin(), [&](double a, double b) { return (a - b) / (2 * point); });
        const Expr unshifted = multiply_row(q, input);
        std::rotate(q.begin(), q.end() - 1, q.end());
        const Expr shifted = multiply_row(q, input);
        values.push_back(sum_terms({{1, shifted}, {point, unshifted}}));
        values.push_back(sum_terms({{1, shifted}, {-point, unshifted}}));
    }
    while (values.size() < matrices.inputs.size())
        values.push_back(multiply_row(matrices.inputs[values.size()], input));
    return values;
}

std::vector<Expr> transform_taps(const WinogradMatrices &matrices, const Samples &tap) {
    std::vector<Expr> values;
    for (const auto &row : matrices.taps) values.push_back(multiply_row(row, tap));
    return values;
}

std::vector<Expr> transform_sums(const WinogradMatrices &matrices, const Samples &sum) {
    std::vector<Expr> values;
    for (const auto &row : matrices.outputs) {
        std::vector<Term> terms;
        for (int p = 0; p < 2 * matrices.pair_count; p += 2)
            terms.push_back({row[p], sum_terms({{1, sum(p)}, {row[p + 1] / row[p], sum(p + 1)}})});
        for (int p = 2 * matrices.pair_count; p < static_cast<int>(row.size()); ++p) terms.push_back({row[p], sum(p)});
        values.push_back(sum_terms(terms));
    }
    return values;
}

}  // namespace convc
