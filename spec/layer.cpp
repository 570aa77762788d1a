#include "spec/layer.h"

#include <algorithm>

namespace convc {
namespace {

auto &get_pitch(auto &layer, Tensor tensor) {
    if (tensor == Tensor::input) return layer.input_pitch;
    return tensor == Tensor::residual ? layer.residual_pitch : layer.output_pitch;
}

/// Binary search for the first value in [low, high) that satisfies a monotonic `predicate`. Returns `high` if none
/// does.
template <typename Predicate>
int find_partition_point(int low, int high, Predicate predicate) {
    while (low < high) {
        const int middle = low + (high - low) / 2;
        if (predicate(middle)) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

int find_min_input_size(Axis axis, bool transposed) {
    return find_partition_point(1, max_extent, [&](int input) {
        axis.input = input;
        return compute_axis_geometry(axis, transposed).output > 0;
    });
}

void bind_pitches(Layer &layer, Tensor tensor) {
    std::vector<int64_t> &pitch = get_pitch(layer, tensor);
    for (auto entry = pitch.rbegin(); entry != pitch.rend(); ++entry) {
        if (*entry != dynamic_size) continue;
        // A static outer pitch may be too small to allow stride padding.
        const bool can_add_padding =
            std::all_of(entry, pitch.rend(), [](int64_t outer) { return outer == dynamic_size; });
        *entry = Pitches::dense;
        const auto axis = 2 - (entry - pitch.rbegin());
        *entry = to_memory_order(layer.layout, layer.strides(tensor)).of_axis[axis] + (can_add_padding ? 5 : 0);
    }
}

Layer bind_all_pitches(Layer layer) {
    for (const Tensor tensor : all_tensors) bind_pitches(layer, tensor);
    return layer;
}

/// Increases `axis.input` by at most `max_increase`, as far as the layer's static pitches allow.
void increase_input_extent(Layer &layer, Axis &axis, int max_increase) {
    axis.input = find_partition_point(axis.input, axis.input + max_increase, [&](int input) {
        axis.input = input + 1;
        const Layer larger = bind_all_pitches(layer);
        return std::ranges::any_of(all_tensors, [&](Tensor tensor) {
            return compute_span(layer.layout, larger.extents(tensor), larger.strides(tensor)) == 0;
        });
    });
}

bool have_same_geometry(const Layer &a, const Layer &b) {
    const auto get_sizes = [](const Layer &layer) {
        const AxisGeometry rows = layer.geometry(layer.rows), columns = layer.geometry(layer.columns);
        return std::array{rows.output,    rows.pad_before,    rows.pad_after,
                          columns.output, columns.pad_before, columns.pad_after};
    };
    return get_sizes(a) == get_sizes(b);
}

/// Represents the padding as `valid` if it is zero, else as `same` if that is equivalent, else as explicit sizes.
Layer canonicalize_padding(const Layer &layer) {
    const auto replace_padding = [&](Padding padding, bool copies_pad_sizes) {
        Layer other = layer;
        for (Axis *axis : {&other.rows, &other.columns}) {
            const AxisGeometry geometry = layer.geometry(*axis);
            axis->padding = padding;
            axis->pad_begin = copies_pad_sizes ? geometry.pad_before : 0;
            axis->pad_end = copies_pad_sizes ? geometry.pad_after : 0;
        }
        return other;
    };
    if (layer.transposed || layer.rows.input == dynamic_size || layer.columns.input == dynamic_size) return layer;
    for (const Layer &other : {replace_padding(Padding::explicit_pads, false), replace_padding(Padding::same, false)}) {
        if (have_same_geometry(layer, other)) return other;
    }
    return replace_padding(Padding::explicit_pads, true);
}

void drop_dense_pitches(Layer &layer, Tensor tensor) {
    std::vector<int64_t> &pitch = get_pitch(layer, tensor);
    while (!pitch.empty() && pitch.front() != dynamic_size) {
        Layer shorter = layer;
        get_pitch(shorter, tensor).erase(get_pitch(shorter, tensor).begin());
        if (to_memory_order(layer.layout, shorter.strides(tensor)).of_axis[3 - pitch.size()] != pitch.front()) return;
        pitch.erase(pitch.begin());
    }
}

}  // namespace

AxisGeometry Layer::geometry(const Axis &axis) const {
    if (axis.input != dynamic_size) return compute_axis_geometry(axis, transposed);
    const bool has_dynamic_pads =
        axis.padding != Padding::explicit_pads && !transposed && axis.stride > 1 && axis.kernel > 1;
    if (has_dynamic_pads) return {dynamic_size, dynamic_size, dynamic_size};
    Axis unit_axis = axis;
    unit_axis.input = 1;
    const AxisGeometry unit_geometry = compute_axis_geometry(unit_axis, transposed);
    return {dynamic_size, unit_geometry.pad_before, unit_geometry.pad_after};
}

Extents Layer::extents(Tensor tensor) const {
    if (tensor == Tensor::input) return {batch, rows.input, columns.input, channels};
    return {batch, geometry(rows).output, geometry(columns).output, filters};
}

const std::vector<int64_t> &Layer::pitch(Tensor tensor) const { return get_pitch(*this, tensor); }

Pitches Layer::pitches(Tensor tensor) const {
    Pitches result;
    const std::vector<int64_t> &specified = pitch(tensor);
    // The parser allows at most three entries. The clamp only suppresses GCC's array-bounds warning.
    const size_t count = std::min(specified.size(), std::size(result.of_axis));
    std::copy_n(specified.begin(), count, std::end(result.of_axis) - count);
    return result;
}

Strides Layer::strides(Tensor tensor) const { return compute_strides(layout, extents(tensor), pitches(tensor)); }

std::array<int64_t, 4> Layer::weight_shape() const {
    const int64_t o = transposed ? channels : filters, i = transposed ? group_filters() : group_channels();
    const int64_t h = rows.kernel, w = columns.kernel;
    if (weight_order == WeightOrder::hwio) return {h, w, i, o};
    if (weight_order == WeightOrder::oihw) return {o, i, h, w};
    return {o, h, w, i};
}

int64_t Layer::weight_count() const {
    return saturating_multiply(int64_t{rows.kernel} * columns.kernel, int64_t{filters} * group_channels());
}

WeightStrides Layer::weight_strides() const {
    const std::array<int64_t, 4> shape = weight_shape();
    const int64_t third = shape[3], second = shape[2] * third, first = shape[1] * second;
    if (weight_order == WeightOrder::hwio) return {.o = 1, .i = third, .row = first, .column = second};
    if (weight_order == WeightOrder::oihw) return {.o = first, .i = second, .row = third, .column = 1};
    return {.o = first, .i = 1, .row = second, .column = third};
}

ElementType Layer::type(Tensor tensor) const { return tensor == Tensor::input ? input_type : output_type; }

int get_element_bytes(ElementType type) {
    if (type == ElementType::u8 || type == ElementType::i8) return 1;
    return type == ElementType::f32 || type == ElementType::i32 ? 4 : 2;
}

Layer bind_dynamic_dims(Layer layer, int batch, int height, int width) {
    const bool has_dynamic_height = layer.rows.input == dynamic_size,
               has_dynamic_width = layer.columns.input == dynamic_size;
    if (layer.batch == dynamic_size) layer.batch = batch;
    if (has_dynamic_height) layer.rows.input = find_min_input_size(layer.rows, layer.transposed);
    if (has_dynamic_width) layer.columns.input = find_min_input_size(layer.columns, layer.transposed);
    if (has_dynamic_width) increase_input_extent(layer, layer.columns, width - 1);
    if (has_dynamic_height) increase_input_extent(layer, layer.rows, height - 1);
    return bind_all_pitches(layer);
}

Layer canonicalize_layer(Layer layer) {
    layer = canonicalize_padding(layer);
    layer.weight_order = WeightOrder::hwio;
    bool has_padding = false;
    for (Axis *axis : {&layer.rows, &layer.columns}) {
        if (axis->kernel == 1) axis->dilation = 1;
        has_padding |= axis->padding != Padding::explicit_pads || axis->pad_begin != 0 || axis->pad_end != 0;
    }
    if (!has_padding) layer.border = Border::zero;
    for (const Tensor tensor : all_tensors) drop_dense_pitches(layer, tensor);
    return layer;
}

}  // namespace convc
