#include "generators/common/epilogue.h"

#include <array>
#include <numbers>

#include "generators/common/conversions.h"

namespace convc {
namespace {

using Halide::Expr;

template <size_t Count>
Expr evaluate_polynomial(const Expr &x, const std::array<float, Count> &highest_power_first) {
    Expr sum;
    for (const float coefficient : highest_power_first)
        sum = sum.defined() ? add_barrier(sum * x + coefficient) : coefficient;
    return sum;
}

/// 2^x to 2e-7, and NaN for a NaN. It is 0 below -126.5 and infinite above 127.5.
Expr approximate_exp2(const Expr &x) {
    const Expr clamped = min_propagate_nan(max_propagate_nan(x, -127), 128);
    const Expr exponent = Halide::round(clamped);
    const Expr scale = make_power_of_two(Halide::cast<int>(exponent));
    // A minimax fit on [-1/2, 1/2].
    return multiply_strictly(scale, evaluate_polynomial(add_barrier(clamped - exponent),
                                                        std::array{1.3264727e-3F, 9.6715126e-3F, 5.5507337e-2F,
                                                                   2.4022242e-1F, 6.9314698e-1F, 1.0F}));
}

/// 1 + e^(-rate x)
Expr compute_logistic_denominator(const Expr &x, float rate = 1) {
    return add_barrier(1.0F + approximate_exp2(x * (-rate * std::numbers::log2e_v<float>)));
}

/// The standard normal distribution function, from erfc as Abramowitz and Stegun give it in 7.1.26, to 1e-7.
Expr compute_normal_cdf(const Expr &x) {
    const Expr t = divide_strictly(1.0F, 1.0F + Halide::abs(x) * (0.3275911F / std::numbers::sqrt2_v<float>));
    const Expr tail = add_barrier(
        0.5F * t * approximate_exp2(x * x * (-0.5F * std::numbers::log2e_v<float>)) *
        evaluate_polynomial(t, std::array{1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F}));
    return Halide::select(is_less(x, 0.0F), tail, 1.0F - tail);
}

Expr apply_activation(const Layer &layer, const Expr &x) {
    using Kind = Activation::Kind;
    const Activation &activation = layer.activation;
    // Quantized sums are never NaN, so the simplifier may merge this with the saturation that follows.
    if (layer.is_quantized() && activation.kind == Kind::relu) return Halide::max(x, 0.0F);
    switch (activation.kind) {
    case Kind::none: return x;
    case Kind::relu: return max_propagate_nan(x, 0);
    case Kind::relu6: return min_propagate_nan(max_propagate_nan(x, 0), 6);
    case Kind::clamp: return min_propagate_nan(max_propagate_nan(x, activation.low), activation.high);
    case Kind::leaky_relu: return Halide::select(is_less(x, 0.0F), x * activation.slope, x);
    case Kind::sigmoid: return divide_strictly(1.0F, compute_logistic_denominator(x));
    case Kind::tanh: return divide_strictly(2.0F, compute_logistic_denominator(x, 2)) - 1.0F;
    case Kind::silu: return divide_strictly(x, compute_logistic_denominator(x));
    case Kind::hardswish: return x * min_propagate_nan(max_propagate_nan(add_barrier(x + 3.0F) * (1.0F / 6), 0), 1);
    case Kind::gelu: return x * compute_normal_cdf(x);
    }
    return x;
}

}  // namespace

Expr apply_epilogue(const Arithmetic &arithmetic, const Expr &sum, const Expr &residual) {
    const Layer &layer = arithmetic.layer;
    const Expr activated =
        apply_activation(layer, layer.residual == Residual::before_activation ? add_barrier(sum + residual) : sum);
    return convert_to_output_type(layer,
                                  layer.residual == Residual::after_activation ? activated + residual : activated,
                                  arithmetic.has_f16_conversion);
}

}  // namespace convc
