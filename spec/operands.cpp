#include "spec/operands.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace convc {
namespace {

struct Interval {
    double low, high;
};

Interval get_value_interval(ElementType type) {
    if (!is_integer(type)) return {-1, 1};
    // Sums of full-range 32-bit values would not be exact in f32.
    const IntegerRange range = get_integer_range(type == ElementType::i32 ? ElementType::i16 : type);
    return {static_cast<double>(range.min_value), static_cast<double>(range.max_value)};
}

class RandomSource {
public:
    RandomSource(Values values, uint32_t seed) : values_(values), engine_(seed) {}

    double draw_value(Interval interval) {
        const double unit = std::ldexp(static_cast<double>(engine_()), -32);
        if (values_ == Values::small_integers) return std::floor(unit * 7) - (interval.low < 0 ? 3 : 0);
        return interval.low + unit * (interval.high - interval.low);
    }

    Buffer make_array(ElementType type, int64_t count, Interval interval) {
        Buffer buffer(type, count);
        for (int64_t index = 0; index < count; ++index) buffer.set(index, draw_value(interval));
        return buffer;
    }

    Buffer make_tensor(const Layer &layer, Tensor tensor) {
        Buffer buffer = make_poisoned_tensor(layer, tensor);
        const Interval interval = get_value_interval(buffer.type());
        for_each_element(layer, tensor, [&](int64_t offset) { buffer.set(offset, draw_value(interval)); });
        return buffer;
    }

private:
    Values values_;
    std::mt19937 engine_;
};

}  // namespace

Buffer make_poisoned_tensor(const Layer &layer, Tensor tensor) {
    return {layer.type(tensor), compute_span(layer.layout, layer.extents(tensor), layer.strides(tensor))};
}

Buffer remove_stride_padding(const Layer &layer, Tensor tensor, const Buffer &padded) {
    const Extents extents = layer.extents(tensor);
    Buffer dense(layer.type(tensor), int64_t{extents.batch} * extents.height * extents.width * extents.channels);
    int64_t index = 0;
    for_each_element(layer, tensor, [&](int64_t offset) { dense.set(index++, padded.get(offset)); });
    return dense;
}

Buffer add_stride_padding(const Layer &layer, Tensor tensor, const Buffer &dense) {
    Buffer padded = make_poisoned_tensor(layer, tensor);
    int64_t index = 0;
    for_each_element(layer, tensor, [&](int64_t offset) { padded.set(offset, dense.get(index++)); });
    return padded;
}

Operands make_random_operands(const Layer &layer, Values values, uint32_t seed) {
    RandomSource random_source(values, seed);
    Operands operands;
    operands.layer = bind_dynamic_dims(layer);
    operands.input = random_source.make_tensor(operands.layer, Tensor::input);
    if (layer.has_residual()) operands.residual = random_source.make_tensor(operands.layer, Tensor::residual);

    // The gain scales a typical sum to the output's range, so that the activation and the rounding affect the result.
    const double term_count = static_cast<double>(layer.weight_count()) / layer.filters;
    const double input = get_value_interval(layer.input_type).high, output = get_value_interval(layer.output_type).high;
    const double gain = (is_integer(layer.output_type) ? output : 4) / (input * std::sqrt(term_count));
    const Interval weights = layer.is_quantized() ? get_value_interval(ElementType::i8) : Interval{-gain, gain};
    operands.weights = random_source.make_array(layer.weight_type, layer.weight_count(), weights);
    const double bias = layer.is_quantized() ? 4096 : output / 2;
    if (layer.bias) operands.bias = random_source.make_array(layer.bias_type(), layer.filters, {-bias, bias});
    if (layer.is_quantized()) {
        operands.scale =
            RandomSource(Values::random, seed).make_array(ElementType::f32, layer.filters, {gain / 256, gain / 128});
    }
    return operands;
}

}  // namespace convc
