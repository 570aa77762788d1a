#include "runtime/weight_checks.h"

#include "runtime/phases.h"

namespace convc {
namespace {

/// Tests the exponent bits, so the result does not depend on compiler flags such as -ffinite-math-only.
template <typename Bits>
bool are_all_finite(const void *values, int64_t count, Bits exponent_mask) {
    // At -O2, GCC vectorises only loops with a constant trip count.
    constexpr int64_t chunk_size = 64;
    const auto has_non_finite = [&](int64_t begin, int64_t length) {
        Bits result = 0;
        for (int64_t i = 0; i < length; ++i) {
            Bits bits = 0;
            __builtin_memcpy(&bits, static_cast<const char *>(values) + (begin + i) * sizeof bits, sizeof bits);
            result |= (bits & exponent_mask) == exponent_mask;
        }
        return result != 0;
    };
    int64_t index = 0;
    for (; index + chunk_size <= count; index += chunk_size)
        if (has_non_finite(index, chunk_size)) return false;
    return !has_non_finite(index, count - index);
}

struct SumRange {
    int64_t min_sum, max_sum;
};

/// The range of the sum of products over the taps of one phase. `weights` points to the filter's first weight.
SumRange compute_sum_range(const Descriptor &layer, const int8_t *weights, int row_phase, int column_phase) {
    const LayerShape &shape = layer.shape;
    const ReductionInfo &info = layer.reduction;
    const int row_step = get_phase_count(shape.rows, shape.transposed);
    const int column_step = get_phase_count(shape.columns, shape.transposed);
    int64_t positive_sum = 0, negative_sum = 0;
    for (int row = row_phase; row < shape.rows.kernel; row += row_step) {
        for (int column = column_phase; column < shape.columns.kernel; column += column_step) {
            const int8_t *tap = weights + row * info.row_stride + column * info.column_stride;
            for (int channel = 0; channel < shape.channels / info.group_count; ++channel) {
                const int8_t weight = tap[channel * info.channel_stride];
                (weight > 0 ? positive_sum : negative_sum) += weight;
            }
        }
    }
    return {positive_sum * info.min_input + negative_sum * info.max_input,
            positive_sum * info.max_input + negative_sum * info.min_input};
}

/// The union of the ranges of all phases of one filter.
SumRange compute_sum_range(const Descriptor &layer, const int8_t *weights) {
    const LayerShape &shape = layer.shape;
    const int row_phase_count = get_phase_count(shape.rows, shape.transposed);
    const int column_phase_count = get_phase_count(shape.columns, shape.transposed);
    SumRange result{0, 0};
    for (int row = 0; row < row_phase_count && row < shape.rows.kernel; ++row) {
        for (int column = 0; column < column_phase_count && column < shape.columns.kernel; ++column) {
            const SumRange range = compute_sum_range(layer, weights, row, column);
            if (range.min_sum < result.min_sum) result.min_sum = range.min_sum;
            if (range.max_sum > result.max_sum) result.max_sum = range.max_sum;
        }
    }
    return result;
}

}  // namespace

bool are_parameters_finite(const Descriptor &layer, const void *weights, const void *bias, const void *scale) {
    constexpr uint32_t f32_exponent_mask = 0x7f800000;
    constexpr uint16_t bf16_exponent_mask = 0x7f80;
    if (layer.weight_bytes == 1) return !layer.scale || are_all_finite(scale, layer.shape.filters, f32_exponent_mask);
    if (layer.bias && !are_all_finite(bias, layer.shape.filters, f32_exponent_mask)) return false;
    return layer.weight_bytes == 2 ? are_all_finite(weights, layer.weight_count, bf16_exponent_mask)
                                   : are_all_finite(weights, layer.weight_count, f32_exponent_mask);
}

SumOverflow find_sum_overflow(const Descriptor &layer, const void *weights, const void *bias) {
    if (layer.weight_bytes != 1 || !layer.bias) return {};
    const ReductionInfo &info = layer.reduction;
    const int filters_per_group = layer.shape.filters / info.group_count;
    // A bias up to this magnitude is safe with any weights, so for typical models the weights are not read.
    const int64_t safe_magnitude = INT32_MAX - layer.weight_count / layer.shape.filters * 128 * 255;
    for (int filter = 0; filter < layer.shape.filters; ++filter) {
        const int64_t value = static_cast<const int32_t *>(bias)[filter];
        if (value >= -safe_magnitude && value <= safe_magnitude) continue;
        const int64_t offset =
            filter / filters_per_group * info.group_stride + filter % filters_per_group * info.filter_stride;
        const SumRange range = compute_sum_range(layer, static_cast<const int8_t *>(weights) + offset);
        if (value + range.max_sum > INT32_MAX) return {filter, value, INT32_MAX - range.max_sum};
        if (value + range.min_sum < INT32_MIN) return {filter, value, INT32_MIN - range.min_sum};
    }
    return {};
}

}  // namespace convc
