// The parameters of a convolution, as a value type. Every other part of convc takes a validated Layer.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "runtime/geometry.h"

namespace convc {

enum class Border { zero, reflect, symmetric, replicate, circular };
enum class WeightOrder { hwio, oihw, ohwi };
enum class Residual { none, before_activation, after_activation };
enum class ElementType { f32, u8, i8, u16, i16, f16, bf16, i32 };
enum class Accuracy { standard, direct };
enum class Tensor { input, residual, output };
inline constexpr std::array all_tensors{Tensor::input, Tensor::residual, Tensor::output};

struct Activation {
    enum class Kind { none, relu, relu6, leaky_relu, clamp, sigmoid, tanh, silu, hardswish, gelu };
    Kind kind = Kind::none;
    float slope = 0;          // leaky_relu
    float low = 0, high = 0;  // clamp
    bool operator==(const Activation &) const = default;
};

/// The strides of the user's weight array, in elements. In a transposed layer `o` indexes the input channels.
struct WeightStrides {
    int64_t o, i, row, column;
};

struct Layer {
    int batch = 1;  // or dynamic_size
    Axis rows, columns;
    int channels = 1, filters = 1, groups = 1;
    bool transposed = false;
    Border border = Border::zero;
    Layout layout = Layout::nhwc;
    WeightOrder weight_order = WeightOrder::hwio;
    bool bias = false;
    Residual residual = Residual::none;
    Activation activation;
    ElementType input_type = ElementType::f32, output_type = ElementType::f32, weight_type = ElementType::f32;
    int input_zero_point = 0, output_zero_point = 0;
    /// Strides in elements as the user specified them, right-aligned to the three outer axes. Empty means dense.
    std::vector<int64_t> input_pitch, residual_pitch, output_pitch;
    Accuracy accuracy = Accuracy::standard;

    int group_channels() const { return channels / groups; }
    int group_filters() const { return filters / groups; }
    AxisGeometry geometry(const Axis &axis) const;
    Extents extents(Tensor tensor) const;
    const std::vector<int64_t> &pitch(Tensor tensor) const;
    /// `pitch`, left-padded to three entries with Pitches::dense.
    Pitches pitches(Tensor tensor) const;
    Strides strides(Tensor tensor) const;
    /// The extents of the user's weights, in `weight_order`.
    std::array<int64_t, 4> weight_shape() const;
    int64_t weight_count() const;
    WeightStrides weight_strides() const;
    /// The residual has the output's type.
    ElementType type(Tensor tensor) const;
    ElementType bias_type() const { return is_quantized() ? ElementType::i32 : ElementType::f32; }
    bool is_quantized() const { return weight_type == ElementType::i8; }
    bool has_residual() const { return residual != Residual::none; }
    bool operator==(const Layer &) const = default;
};

int get_element_bytes(ElementType type);

/// Throws an InputError that names the offending key if the layer is inconsistent or exceeds a limit.
void validate(const Layer &layer);

/// Replaces every `?` with a value. The default sizes are multiples of no tile size, and pitches get stride padding.
/// A `height` or `width` of 1 stands for the smallest input that has an output.
Layer bind_dynamic_dims(Layer layer, int batch = 2, int height = 37, int width = 45);

/// The canonical form of layers that run the same loops: the default weight order, and defaults for keys with no
/// effect.
Layer canonicalize_layer(Layer layer);

}  // namespace convc
