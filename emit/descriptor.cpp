#include "emit/descriptor.h"

#include "spec/buffer.h"

namespace convc {
namespace {

ReductionInfo make_reduction_info(const Layer &layer) {
    if (!layer.is_quantized()) return {};
    const auto [min_input, max_input] = get_integer_range(layer.input_type);
    const WeightStrides strides = layer.weight_strides();
    return {.group_count = layer.groups,
            .min_input = static_cast<int>(min_input) - layer.input_zero_point,
            .max_input = static_cast<int>(max_input) - layer.input_zero_point,
            .group_stride = strides.o * (layer.transposed ? layer.group_channels() : layer.group_filters()),
            .filter_stride = layer.transposed ? strides.i : strides.o,
            .channel_stride = layer.transposed ? strides.o : strides.i,
            .row_stride = strides.row,
            .column_stride = strides.column};
}

}  // namespace

Descriptor make_descriptor(const Problem &problem, std::span<const IsaKernel> kernels) {
    const Layer &layer = problem.layer;
    const auto format = [&](Tensor tensor) {
        return TensorFormat{get_element_bytes(layer.type(tensor)), layer.pitches(tensor)};
    };
    return {.shape = {.batch = layer.batch,
                      .rows = layer.rows,
                      .columns = layer.columns,
                      .channels = layer.channels,
                      .filters = layer.filters,
                      .transposed = layer.transposed,
                      .layout = layer.layout,
                      .input = format(Tensor::input),
                      .residual = layer.has_residual() ? format(Tensor::residual) : TensorFormat{},
                      .output = format(Tensor::output)},
            .weight_count = layer.weight_count(),
            .weight_bytes = get_element_bytes(layer.weight_type),
            .bias = layer.bias,
            .scale = layer.is_quantized() && layer.output_type != ElementType::i32,
            .reduction = make_reduction_info(layer),
            .threads = problem.threads,
            .kernel_count = static_cast<int>(kernels.size()),
            .kernels = kernels.data()};
}

}  // namespace convc
