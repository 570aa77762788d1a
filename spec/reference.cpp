#include "spec/reference.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <optional>
#include <random>
#include <span>
#include <utility>

namespace convc {
namespace {

int64_t floor_mod(int64_t value, int64_t period) { return (value % period + period) % period; }

/// Maps an index of the padded input to an index in [0, size). Returns nullopt for zero padding.
std::optional<int64_t> map_padded_index(Border border, int64_t index, int64_t size) {
    if (index >= 0 && index < size) return index;
    if (border == Border::zero) return std::nullopt;
    if (border == Border::replicate || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
    if (border == Border::circular) return floor_mod(index, size);
    const int64_t edge_repeat_count = border == Border::symmetric ? 1 : 0, period = 2 * (size - 1 + edge_repeat_count);
    const int64_t phase = floor_mod(index, period);
    return phase < size ? phase : period - edge_repeat_count - phase;
}

/// The input index that `tap` multiplies for the index `output`, or nullopt if the tap contributes nothing.
std::optional<int64_t> find_input_index(const Layer &layer, const Axis &axis, int64_t output, int64_t tap) {
    const int64_t shift = tap * axis.dilation - layer.geometry(axis).pad_before;
    if (!layer.transposed) return map_padded_index(layer.border, output * axis.stride + shift, axis.input);
    if (floor_mod(output - shift, axis.stride) != 0) return std::nullopt;
    return map_padded_index(Border::zero, (output - shift) / axis.stride, axis.input);
}

/// Propagates NaN, because std::clamp and std::max return their first argument when it is a NaN.
double apply_activation(const Activation &activation, double x) {
    switch (activation.kind) {
    case Activation::Kind::none: break;
    case Activation::Kind::relu: return std::max(x, 0.0);
    case Activation::Kind::relu6: return std::clamp(x, 0.0, 6.0);
    case Activation::Kind::leaky_relu: return x < 0 ? x * activation.slope : x;
    case Activation::Kind::clamp: return std::clamp<double>(x, activation.low, activation.high);
    case Activation::Kind::sigmoid: return 1 / (1 + std::exp(-x));
    case Activation::Kind::tanh: return std::tanh(x);
    case Activation::Kind::silu: return x / (1 + std::exp(-x));
    case Activation::Kind::hardswish: return x * std::clamp(x + 3, 0.0, 6.0) / 6;
    case Activation::Kind::gelu: return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    }
    return x;
}

/// Returns the weights as [kernel row][kernel column][channel][filter in the group], so that the innermost loop is
/// contiguous.
std::vector<float> reorder_weights(const Operands &operands) {
    const Layer &layer = operands.layer;
    const WeightStrides strides = layer.weight_strides();
    std::vector<float> weights;
    weights.reserve(layer.weight_count());
    for (int tap = 0; tap < layer.rows.kernel * layer.columns.kernel; ++tap) {
        const int64_t start = tap / layer.columns.kernel * strides.row + tap % layer.columns.kernel * strides.column;
        for (int channel = 0; channel < layer.channels; ++channel) {
            const int first_filter = channel / layer.group_channels() * layer.group_filters();
            for (int filter = 0; filter < layer.group_filters(); ++filter) {
                const int o = layer.transposed ? channel : first_filter + filter;
                const int i = layer.transposed ? filter : channel % layer.group_channels();
                weights.push_back(static_cast<float>(operands.weights.get(start + o * strides.o + i * strides.i)));
            }
        }
    }
    return weights;
}

/// The magnitude above which an input of the image is an outlier.
double compute_outlier_threshold(const Operands &operands, int image) {
    constexpr double no_threshold = std::numeric_limits<double>::infinity();
    const Layer &layer = operands.layer;
    if (is_integer(layer.input_type)) return no_threshold;  // 16 bits cannot span outlier_ratio
    const Strides strides = layer.strides(Tensor::input);
    std::vector<float> magnitudes;
    for (int row = 0; row < layer.rows.input; ++row) {
        for (int column = 0; column < layer.columns.input; ++column) {
            for (int channel = 0; channel < layer.channels; ++channel) {
                const double x = operands.input.get(get_offset(strides, {image, row, column}, channel));
                if (x != 0 && std::isfinite(x)) magnitudes.push_back(static_cast<float>(std::abs(x)));
            }
        }
    }
    if (magnitudes.empty()) return no_threshold;
    const auto upper = magnitudes.begin() + std::ssize(magnitudes) / 2;
    std::ranges::nth_element(magnitudes, upper);
    const double lower = magnitudes.size() % 2 == 1 ? *upper : *std::max_element(magnitudes.begin(), upper);
    return outlier_ratio * (lower + *upper) / 2;
}

class ReferenceEvaluator {
public:
    explicit ReferenceEvaluator(const Operands &operands)
        : operands_(operands), layer_(operands.layer), weights_(reorder_weights(operands)),
          input_strides_(layer_.strides(Tensor::input)), residual_strides_(layer_.strides(Tensor::residual)),
          sums_(layer_.filters), absolute_sums_(layer_.filters), max_inputs_(layer_.groups) {}

    /// `pixels` must be sorted by image.
    Reference evaluate_pixels(std::vector<Pixel> pixels) {
        Reference result{layer_, std::move(pixels), {}, {}};
        result.values.reserve(result.pixels.size() * layer_.filters);
        result.error_scales.reserve(result.pixels.size() * layer_.filters);
        for (auto begin = result.pixels.begin(); begin != result.pixels.end();) {
            const auto end = std::ranges::upper_bound(begin, result.pixels.end(), begin->image, {}, &Pixel::image);
            evaluate_image({begin, end}, result);
            begin = end;
        }
        return result;
    }

private:
    /// Appends the values and the error scales of pixels that all belong to one image.
    void evaluate_image(std::span<const Pixel> pixels, Reference &result) {
        const double outlier_threshold = compute_outlier_threshold(operands_, pixels.front().image);
        std::vector<double> scales_with_outliers(layer_.filters), scales_without_outliers(layer_.filters);
        std::vector<bool> window_has_outlier;  // [pixel][filter]
        for (const Pixel &pixel : pixels) {
            accumulate_window(pixel);
            for (int filter = 0; filter < layer_.filters; ++filter) {
                const double residual = get_residual(pixel, filter);
                result.values.push_back(apply_epilogue(filter, residual));
                const bool has_outlier = max_inputs_[filter / layer_.group_filters()] > outlier_threshold;
                window_has_outlier.push_back(has_outlier);
                const double scale = absolute_sums_[filter] + std::abs(residual);
                if (!std::isfinite(scale)) continue;
                scales_with_outliers[filter] = std::max(scales_with_outliers[filter], scale);
                if (!has_outlier) scales_without_outliers[filter] = std::max(scales_without_outliers[filter], scale);
            }
        }
        for (size_t index = 0; index < window_has_outlier.size(); ++index) {
            const auto &scales = window_has_outlier[index] ? scales_with_outliers : scales_without_outliers;
            result.error_scales.push_back(scales[index % scales.size()]);
        }
    }

    void accumulate_window(const Pixel &pixel) {
        std::ranges::fill(max_inputs_, 0.0);
        for (int filter = 0; filter < layer_.filters; ++filter) {
            sums_[filter] = layer_.bias ? operands_.bias.get(filter) : 0;
            absolute_sums_[filter] = std::abs(sums_[filter]);
        }
        for (int tap_row = 0; tap_row < layer_.rows.kernel; ++tap_row) {
            const std::optional<int64_t> row = find_input_index(layer_, layer_.rows, pixel.row, tap_row);
            for (int tap_column = 0; row && tap_column < layer_.columns.kernel; ++tap_column) {
                const std::optional<int64_t> column =
                    find_input_index(layer_, layer_.columns, pixel.column, tap_column);
                if (!column) continue;
                const Pixel input_pixel{pixel.image, static_cast<int>(*row), static_cast<int>(*column)};
                accumulate_tap(tap_row * layer_.columns.kernel + tap_column,
                               get_offset(input_strides_, input_pixel, 0));
            }
        }
    }

    void accumulate_tap(int64_t tap, int64_t input_offset) {
        const int group_channels = layer_.group_channels(), group_filters = layer_.group_filters();
        const float *weights = &weights_[tap * layer_.channels * group_filters];
        for (int64_t group = 0; group < layer_.groups; ++group) {
            double *sums = &sums_[group * group_filters], *absolute_sums = &absolute_sums_[group * group_filters];
            for (int64_t channel = group * group_channels; channel < (group + 1) * group_channels; ++channel) {
                double x =
                    operands_.input.get(input_offset + channel * input_strides_.channel) - layer_.input_zero_point;
                max_inputs_[group] = std::max(max_inputs_[group], std::abs(x));
                if (layer_.weight_type == ElementType::bf16) x = round_to(ElementType::bf16, x);
                for (int filter = 0; filter < group_filters; ++filter) {
                    const double product = x * weights[filter];
                    sums[filter] += product;
                    absolute_sums[filter] += std::abs(product);
                }
                weights += group_filters;
            }
        }
    }

    double get_residual(const Pixel &pixel, int filter) const {
        if (!layer_.has_residual()) return 0;
        return operands_.residual.get(get_offset(residual_strides_, pixel, filter));
    }

    double apply_epilogue(int filter, double residual) const {
        const double sum = sums_[filter];
        if (layer_.residual == Residual::after_activation) return apply_activation(layer_.activation, sum) + residual;
        if (!layer_.is_quantized()) return apply_activation(layer_.activation, sum + residual);
        if (layer_.output_type == ElementType::i32) return sum;
        const float scaled = static_cast<float>(sum) * static_cast<float>(operands_.scale.get(filter));
        const double y = apply_activation(layer_.activation, scaled);
        return layer_.output_type == ElementType::f32 ? y : std::nearbyint(y) + layer_.output_zero_point;
    }

    const Operands &operands_;
    const Layer &layer_;
    std::vector<float> weights_;
    Strides input_strides_, residual_strides_;
    std::vector<double> sums_, absolute_sums_;  // of the current pixel, per filter
    std::vector<double> max_inputs_;            // the maximum |x| in the current pixel's window, per group
};

void append_all_pixels(const Extents &output, int image, std::vector<Pixel> &pixels) {
    for (int row = 0; row < output.height; ++row) {
        for (int column = 0; column < output.width; ++column) pixels.push_back({image, row, column});
    }
}

/// A random index in [0, size). One draw in three is within four elements of an end.
int sample_index(int size, std::mt19937 &engine) {
    const auto draw_below = [&](int limit) { return static_cast<int>(engine() % limit); };
    if (draw_below(3) != 0) return draw_below(size);
    const int distance = draw_below(std::min(size, 4));
    return draw_below(2) == 0 ? distance : size - 1 - distance;
}

}  // namespace

Reference compute_reference(const Operands &operands) {
    const Extents output = operands.layer.extents(Tensor::output);
    std::vector<Pixel> pixels;
    for (int image = 0; image < output.batch; ++image) append_all_pixels(output, image, pixels);
    return ReferenceEvaluator(operands).evaluate_pixels(std::move(pixels));
}

Reference compute_sampled_reference(const Operands &operands, double max_multiply_count, uint32_t seed) {
    // An image's error scales are maxima over its sampled pixels, so too few samples would tighten its bound. A large
    // batch is therefore sampled in fewer images, not in fewer pixels per image.
    constexpr int64_t min_sample_count = 256, min_samples_per_image = 64;
    constexpr int load_cost = 8;  // in multiplications; loads dominate in layers with few filters
    const Layer &layer = operands.layer;
    const Extents output = layer.extents(Tensor::output);
    const int64_t pixels_per_image = int64_t{output.height} * output.width;
    const double pixel_cost =
        static_cast<double>(layer.weight_count()) / layer.group_filters() * (layer.group_filters() + load_cost);
    const double affordable_count = std::max<double>(min_sample_count, max_multiply_count / pixel_cost);
    if (affordable_count >= static_cast<double>(output.batch * pixels_per_image)) return compute_reference(operands);

    const auto sample_count = static_cast<int64_t>(affordable_count);
    const int64_t samples_per_image =
        std::min(pixels_per_image, std::max(min_samples_per_image, sample_count / output.batch));
    const int64_t image_count = std::min<int64_t>(output.batch, sample_count / samples_per_image);
    std::mt19937 engine(seed);
    std::vector<Pixel> pixels;
    for (int64_t index = 0; index < image_count; ++index) {
        const auto image = static_cast<int>(index * (output.batch - 1) / std::max<int64_t>(image_count - 1, 1));
        if (samples_per_image == pixels_per_image) {
            append_all_pixels(output, image, pixels);
            continue;
        }
        for (int64_t sample = 0; sample < samples_per_image; ++sample)
            pixels.push_back({image, sample_index(output.height, engine), sample_index(output.width, engine)});
    }
    return ReferenceEvaluator(operands).evaluate_pixels(std::move(pixels));
}

}  // namespace convc
