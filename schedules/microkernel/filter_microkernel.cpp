#include "schedules/microkernel/filter_microkernel.h"

#include "generators/common/reduction.h"
#include "schedules/common/pipeline.h"

namespace convc {
namespace {

using namespace vars;

const CostConstant set_conflict_factor("set_conflict_factor");

/// A loop over this few channels costs more in branches than in code size.
constexpr int max_unrolled_channels = 4;
/// Halide interleaves up to four vectors by itself.
constexpr int max_interleaved_planes = 4;

ChannelBlock make_panel(const KernelConfig &config) {
    const Plan &plan = config.plan;
    return {1, plan.register_filters * std::max(1, config.vector_width / plan.reduction_split),
            plan.reduction_split * plan.dot};
}

}  // namespace

int get_segment_span(const BlockGeometry &geometry) {
    const int64_t pixel_count = geometry.columns.get_first_input(0, geometry.columns.get_segment_count() - 1) + 1;
    return static_cast<int>(std::min<int64_t>(pixel_count * geometry.layer.channels, 1 << 30));
}

bool can_omit_column_checks(const KernelConfig &config) {
    const Layer &layer = config.layer;
    const Plan &plan = config.plan;
    const AxisGeometry columns = layer.geometry(layer.columns);
    return plan.vector_dim == VectorDim::filters && config.arithmetic.is_input_unconverted() &&
           layer.group_channels() % (plan.reduction_split * plan.dot) == 0 &&
           (layer.layout == Layout::nhwc || plan.dot == 1) && !layer.transposed && columns.pad_before == 0 &&
           columns.pad_after == 0 && columns.output >= plan.register_columns;
}

FilterMicrokernel::FilterMicrokernel(const KernelConfig &config, bool may_use_vector_operands)
    : Microkernel(config, make_panel(config), config.plan.register_columns),
      reads_fused_rows_(may_use_vector_operands && should_read_fused_rows()),
      fuses_taps_(reads_fused_rows_ && !config.has_flat_tiles() && !config.layer.transposed &&
                  config.geometry.columns.dilation == 1),
      multiplies_by_lane_(may_use_vector_operands && can_multiply_by_lane()) {}

/// Fused rows fill the vectors of the input packing when there are few channels.
bool FilterMicrokernel::should_read_fused_rows() const {
    const Layer &layer = config.layer;
    const int width = config.vector_width * config.plan.dot;
    const bool interleaves_planes = layer.layout == Layout::nchw && layer.channels <= max_interleaved_planes;
    if (!(interleaves_planes || has_contiguous_rows(layer, Tensor::input)) || config.plan.skips_input_packing ||
        layer.groups > 1 || layer.channels % width == 0)
        return false;
    // A fused row also contains the columns that a stride skips.
    if (!config.has_flat_tiles())
        return int64_t{layer.channels} * config.geometry.columns.get_input_spacing() < round_up(layer.channels, width);
    return layer.channels < width &&
           ceil_div(get_segment_span(config.geometry), width) <= config.geometry.columns.get_segment_count();
}

bool FilterMicrokernel::can_multiply_by_lane() const {
    const Plan &plan = config.plan;
    const bool has_whole_vectors =
        !plan.skips_input_packing ||
        (can_omit_column_checks(config) && config.layer.group_channels() % (config.vector_width * plan.dot) == 0);
    const bool has_channels_innermost =
        config.layer.layout == Layout::nhwc || (!reads_fused_rows_ && (config.has_flat_tiles() || plan.dot > 1));
    return config.isa.multiplies_by_lane && plan.reduction_split == 1 && plan.dot != 2 &&
           FilterMicrokernel::get_reduction_channel_count() > plan.dot && has_whole_vectors && has_channels_innermost;
}

Rejection FilterMicrokernel::check_legality() const {
    const int split = config.plan.reduction_split;
    if (split > 4 || config.vector_width % split != 0 || config.layer.group_channels() % split != 0)
        return reject("depth={} must be 1, 2 or 4, and divide the {} channels of a group", split,
                      config.layer.group_channels());
    if (split > 1 && config.layer.layout == Layout::nchw) return reject("depth={} needs layout=nhwc", split);
    if (config.plan.unrolls_window) return reject("slide=true does not apply to lanes=filters");
    return Microkernel::check_legality();
}

int FilterMicrokernel::get_reduction_channel_count() const {
    return config.layer.group_channels() * (fuses_taps_ ? config.geometry.columns.kernel : 1);
}

AxisTiling FilterMicrokernel::get_reduction_columns() const {
    return fuses_taps_ ? AxisTiling({.stride = config.geometry.columns.stride}, false) : config.geometry.columns;
}

int FilterMicrokernel::count_registers() const {
    if (!multiplies_by_lane_) return Microkernel::count_registers();
    return get_accumulator_count() + get_pixel_vector_count() + std::min(config.plan.register_filters, 2) +
           get_product_register_count();
}

int FilterMicrokernel::get_max_register_filters() const {
    return std::min(ceil_div(config.layer.group_filters(), config.vector_width / config.plan.reduction_split), 8);
}

Loops FilterMicrokernel::vectorize_stage(Halide::Stage stage) const {
    stage.split(k, k, lane, config.vector_width / config.plan.reduction_split, Halide::TailStrategy::RoundUp)
        .vectorize(lane);
    if (config.plan.reduction_split > 1) stage.vectorize(p);
    return {p, lane};
}

Loops FilterMicrokernel::schedule_channel_loop(const Reduction &reduction, int update_index) const {
    Halide::Func accumulators = reduction.accumulators, operands = reduction.operands;
    const Halide::RVar channels = reduction.domains[update_index].y;
    if (!multiplies_by_lane_) {
        if (config.layer.group_channels() <= max_unrolled_channels && !fuses_taps_)
            accumulators.update(update_index).unroll(channels);
        return Microkernel::schedule_channel_loop(reduction, update_index);
    }
    // One vector of each pixel's operands serves as many steps as it has lanes.
    const Halide::RVar operand_lane("operand_lane");
    accumulators.update(update_index)
        .split(channels, channels, operand_lane, config.vector_width, Halide::TailStrategy::GuardWithIf);
    operands.compute_at(accumulators, channels)
        .store_in(Halide::MemoryType::Register)
        .bound_extent(c, get_channels_per_load())
        .vectorize(c)
        .unroll(x)
        .unroll(y);
    return {operand_lane};
}

InstructionMix FilterMicrokernel::count_step_instructions(const Workload & /*workload*/, double operand_count) const {
    // Before AVX, a broadcast takes a shuffle.
    return {.multiplies = 1.0 * get_accumulator_count(),
            .additions = multiplies_by_lane_ || config.isa.masked_loads ? 0 : operand_count,
            .loads = operand_count / (multiplies_by_lane_ ? config.vector_width : 1) + config.plan.register_filters};
}

double FilterMicrokernel::count_predicate_instructions(const Workload &workload) const {
    return can_omit_column_checks(config) ? 0 : Microkernel::count_predicate_instructions(workload);
}

double FilterMicrokernel::estimate_conflict_ratio(const Workload &workload) const {
    return workload[set_conflict_factor] *
           get_set_pressure(workload, get_pixel_vector_count(), config.geometry.columns.stride);
}

}  // namespace convc
