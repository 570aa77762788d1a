// The pipeline that packs a tiled kernel's weights. It runs once, so its code is kept short: narrow vectors along the
// innermost axis of the packed layout.
#include "generators/common/user_weights.h"
#include "schedules/common/tiled_kernel.h"
#include "schedules/common/tiled_stages.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Expr;
using Halide::Func;
using Halide::TailStrategy;

/// The user's weights with the channels, groups and column taps that the microkernel's reduction has.
Func reshape_weights(const KernelConfig &config, const Microkernel &microkernel, const Func &user_weights) {
    const int channel_count = config.layer.group_channels();
    const bool fuses_taps = microkernel.get_reduction_channel_count() > channel_count;
    Func weights("reshaped_weights");
    weights(c, k, g, tx, ty) = user_weights(fuses_taps ? c % channel_count : c, k, microkernel.get_user_group(g),
                                            fuses_taps ? select(tx < 0, tx, c / channel_count) : tx, ty);
    return weights;
}

/// The scale and the offsets of a quantized filter: the bias minus the zero-point compensation of each phase.
Expr get_quantization_value(const KernelConfig &config, const Func &user_weights, const Expr &group, const Expr &row) {
    const Layer &layer = config.layer;
    const AxisTiling &rows = config.geometry.rows, &columns = config.geometry.columns;
    Expr offset = define_user_vector(layer, "bias", layer.bias)(k, group);
    if (const int zero_point = config.arithmetic.get_operand_zero_point(); zero_point != 0) {
        const Expr phase = Halide::max(row - WeightLayout::first_offset_row, 0);
        const Expr column_phase = phase % columns.phases, row_phase = phase / columns.phases;
        const Halide::RDom r({{0, layer.group_channels()}, {0, columns.kernel}, {0, rows.kernel}}, "tap");
        const Expr has_tap = columns.has_tap<Expr>(r.y, column_phase) && rows.has_tap<Expr>(r.z, row_phase);
        const Expr weight =
            user_weights(r.x, k, group, select(has_tap, columns.get_user_tap<Expr>(r.y, column_phase), -1),
                         rows.get_user_tap<Expr>(r.z, row_phase));
        offset -= Halide::cast<uint32_t>(Halide::sum(Halide::cast<int>(weight)) * zero_point);
    }
    const Func scale = define_user_vector(layer, "scale", layer.output_type != ElementType::i32);
    return select(row == WeightLayout::scale_row, scale(k, group), offset);
}

Func store_filter_values(const TiledKernel &kernel, const Func &user_weights, const Func &extra_values) {
    const KernelConfig &config = kernel.get_config();
    const WeightLayout layout = kernel.get_weight_layout();
    const Expr group = kernel.get_microkernel().get_user_group(g);
    const Halide::Var row("row");
    std::vector<Expr> bits;
    if (config.layer.is_quantized()) {
        bits.push_back(get_quantization_value(config, user_weights, group, row));
    } else {
        bits.push_back(define_user_vector(config.layer, "bias", config.layer.bias)(k, group));
        for (int index = 0; index < layout.value_count - WeightLayout::first_extra_row; ++index)
            bits.push_back(Halide::reinterpret<uint32_t>(extra_values(k, g, index)));
    }
    Func values("packed_filter_values");
    values(row, k, g) =
        store({"packed", layout.locate_value(row, k, g)}, Halide::reinterpret<float>(select_by_index(row, bits)));
    values.compute_root()
        .bound(row, 0, layout.value_count)
        .bound(k, 0, layout.padded.filters)
        .bound(g, 0, layout.padded.groups);
    if (bits.size() > 1) values.unroll(row);
    return values;
}

}  // namespace

WeightStages TiledKernel::define_packed_weights(const Func &weights) const {
    const WeightLayout layout = get_weight_layout();
    const Func segments = define_segments(weights, layout.rows, layout.columns);
    return {segments, {segments}};
}

BlockPipeline TiledKernel::define_pack() const {
    const WeightLayout layout = get_weight_layout();
    const AxisTiling &rows = layout.rows, &columns = layout.columns;
    const Func user_weights = define_user_weights(config.layer);
    const WeightStages stages = define_packed_weights(reshape_weights(config, *microkernel_, user_weights));

    Func packed("packed_weights");
    const Expr index =
        layout.locate_weight({c, k, g, sx, sy, px * columns.get_point_count() + b, py * rows.get_point_count() + a});
    packed(k, g, c, b, a, sx, sy, px, py) = store(
        {"packed", index}, config.arithmetic.convert_to_packed_weight(stages.weights(k, g, c, b, a, sx, sy, px, py)));

    const Halide::Var panel("panel");
    const int panel_channels = microkernel_->panel.channels;
    const VectorDim vector_dim = config.plan.vector_dim;
    const Halide::Var &innermost = vector_dim == VectorDim::groups ? g : panel_channels > 1 ? c : k;
    const int width = vector_dim == VectorDim::pixels ? 1 : panel_channels == 2 ? 2 : 4;
    packed.compute_root()
        .bound(k, 0, layout.padded.filters)
        .bound(g, 0, layout.padded.groups)
        .bound(c, 0, layout.padded.channels)
        .bound(b, 0, columns.get_point_count())
        .bound(a, 0, rows.get_point_count())
        .bound(sx, 0, columns.get_segment_count())
        .bound(sy, 0, rows.get_segment_count())
        .bound(px, 0, columns.phases)
        .bound(py, 0, rows.phases)
        .split(k, panel, k, microkernel_->panel.filters, TailStrategy::RoundUp)
        .split(innermost, innermost, lane, width, TailStrategy::RoundUp)
        .reorder(lane, b, a, k, sx, sy, c, px, py, panel, g)
        .vectorize(lane)
        .unroll(b);
    for (Func intermediate : stages.intermediates)
        intermediate.compute_at(packed, k).store_in(Halide::MemoryType::Stack).vectorize(innermost);

    const Func values = store_filter_values(*this, user_weights, stages.extra_values);
    if (stages.schedule) stages.schedule({packed, panel}, values);
    return {Halide::cast<float>(call_at_origin(packed)) + call_at_origin(values)};
}

}  // namespace convc
