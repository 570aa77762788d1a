#include "spec/check.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <limits>

namespace convc {
namespace {

/// Uses snprintf because this file is also compiled into the on-device tuner, which does not link fmt.
std::string format_mismatch(const Pixel &pixel, int filter, double actual, double expected, double bound) {
    std::array<char, 200> text{};
    std::snprintf(text.data(), text.size(), "image %d, row %d, column %d, filter %d is %.9g, not %.9g +- %.2g",
                  pixel.image, pixel.row, pixel.column, filter, actual, expected, bound);
    return text.data();
}

/// The part of the bound that is independent of the error scale. It covers the approximation error of a transcendental
/// activation, or else a subnormal result flushed to zero.
double get_absolute_tolerance(const Layer &layer) {
    using enum Activation::Kind;
    const Activation::Kind kind = layer.activation.kind;
    return kind == sigmoid || kind == tanh || kind == silu || kind == gelu ? 1e-6 : 0x1p-126;
}

/// The distance from `expected` to the nearest value that rounds to `actual` in `type`.
double compute_error(ElementType type, double actual, double expected) {
    const double rounded = round_to(type, expected);
    if (actual == rounded || (std::isnan(actual) && std::isnan(rounded))) return 0;
    if (!std::isfinite(actual) || !std::isfinite(expected)) return std::numeric_limits<double>::infinity();
    return std::abs(expected - (type == ElementType::f32 ? actual : (actual + rounded) / 2));
}

void check_stride_padding(const Layer &layer, const Buffer &output, Comparison &result) {
    if (layer.output_pitch.empty()) return;
    int64_t index = 0;
    for_each_element(layer, Tensor::output, [&](int64_t offset) {
        for (; index < offset; ++index) {
            if (!output.has_poison_value(index) && result.mismatch_count++ == 0) {
                result.first_mismatch =
                    "element " + std::to_string(index) + " is stride padding of the output, but was written";
            }
        }
        index = offset + 1;
    });
}

}  // namespace

Comparison compare(const Reference &reference, const Buffer &output, double tolerance) {
    const Layer &layer = reference.layer;
    const ElementType type = layer.output_type;
    const Strides strides = layer.strides(Tensor::output);
    const double absolute_tolerance = get_absolute_tolerance(layer);
    Comparison result;
    double worst_ratio = -1;
    size_t index = 0;
    for (const Pixel &pixel : reference.pixels) {
        for (int filter = 0; filter < layer.filters; ++filter, ++index) {
            const double expected = reference.values[index], error_scale = reference.error_scales[index];
            const double actual = output.get(get_offset(strides, pixel, filter));
            const double error = compute_error(type, actual, expected);
            const double bound = (layer.is_quantized() ? 0 : tolerance * error_scale) + absolute_tolerance;
            if (error / bound > worst_ratio) {
                worst_ratio = error / bound;
                result.worst_error = error;
                result.worst_bound = bound;
            }
            if (error > absolute_tolerance)
                result.relative_error = std::max(result.relative_error, (error - absolute_tolerance) / error_scale);
            const bool is_within_bound =
                (std::isnan(actual) && std::isnan(expected)) ||
                (actual >= round_to(type, expected - bound) && actual <= round_to(type, expected + bound));
            if (!is_within_bound && result.mismatch_count++ == 0)
                result.first_mismatch = format_mismatch(pixel, filter, actual, expected, bound);
        }
    }
    check_stride_padding(layer, output, result);
    return result;
}

}  // namespace convc
