// The sizes, the legality and the schedule that all microkernels share.
#include "schedules/microkernel/microkernel.h"

#include "generators/common/reduction.h"
#include "schedules/common/pipeline.h"
#include "schedules/microkernel/filter_microkernel.h"

namespace convc {
namespace {

using namespace vars;
using Halide::MemoryType;
using Halide::TailStrategy;

constexpr int max_unrolled_taps = 32;

void unroll_loops(Halide::Stage stage, const Loops &loops) {
    for (const auto &loop : loops) stage.unroll(loop);
}

}  // namespace

std::unique_ptr<Microkernel> select_microkernel(const KernelConfig &config) {
    switch (config.plan.vector_dim) {
    case VectorDim::groups: return make_group_microkernel(config);
    case VectorDim::pixels: return make_pixel_microkernel(config);
    case VectorDim::channels: return make_channel_microkernel(config);
    case VectorDim::filters: break;
    }
    return std::make_unique<FilterMicrokernel>(config);
}

Rejection Microkernel::check_legality() const {
    const Plan &plan = config.plan;
    if (plan.vector_dim != VectorDim::filters && (config.has_flat_tiles() || plan.reduction_split > 1))
        return reject("transformed columns, flat=true and depth > 1 need lanes=filters");
    if (plan.unrolls_window) {
        const AxisTiling &axis = get_window_axis();
        if (axis.is_transformed() || axis.get_segment_count() > max_unrolled_taps)
            return reject("slide=true needs an axis with tile=1 and at most {} taps, but it has tile={} and {} taps",
                          max_unrolled_taps, axis.tile, axis.kernel);
        // LLVM would add the weights of taps that provably read the same input, and so turn a NaN into an infinity.
        const int size = (unrolls_rows() ? config.layer.rows : config.layer.columns).input;
        if (plan.skips_input_packing && config.layer.border != Border::zero && size != dynamic_size &&
            size <= axis.get_input_extent(get_window_output_count()))
            return reject(
                "slide=true with this border needs input=staged, because one register tile spans all {} inputs", size);
    }
    if (count_registers() > config.isa.registers)
        return reject("registers={}x{}x{} needs {} vector registers, but {} has {}", plan.register_rows,
                      plan.register_columns, plan.register_filters, count_registers(), config.isa.name,
                      config.isa.registers);
    return {};
}

double Microkernel::get_step_count() const {
    return 1.0 * get_channel_step_count() * config.geometry.rows.get_multiply_count() *
           get_reduction_columns().get_multiply_count() / config.get_point_count();
}

double Microkernel::get_max_integer_sum() const {
    return 255.0 * 128 * ceil_div(config.layer.group_channels(), get_partial_sum_count()) *
           std::min(config.geometry.rows.kernel, config.layer.rows.kernel) *
           std::min(config.geometry.columns.kernel, config.layer.columns.kernel);
}

Halide::Expr Microkernel::get_weight_group() const { return g; }

Halide::Expr Microkernel::get_user_group(const Halide::Expr &packed_group) const { return packed_group; }

int Microkernel::get_epilogue_filter_count() const {
    return config.geometry.slice.groups > 1 ? config.geometry.slice.filters : panel.filters;
}

int Microkernel::count_weight_stationary_registers() const {
    const AxisTiling &axis = get_window_axis();
    const int window = std::min(axis.get_input_extent(1) / axis.get_input_spacing(),
                                axis.get_segment_count() * get_window_output_count());
    return config.plan.register_filters * axis.get_segment_count() + window * get_group_vector_count();
}

int Microkernel::count_input_stationary_registers() const {
    const AxisTiling &axis = get_window_axis();
    const int reused_count = std::min(axis.stride / axis.get_input_spacing(), axis.get_segment_count());
    return config.plan.register_filters +
           (get_pixel_vector_count() * reused_count + axis.dilation) * get_group_vector_count();
}

int Microkernel::get_product_register_count() const {
    const int dot = config.plan.dot;
    const bool is_fused =
        dot == 1 ? config.isa.fused_multiply_add : dot == 4 || config.isa.byte_dot == ByteDot::unsigned_operands;
    return is_fused ? 0 : config.isa.multiplies_by_lane ? 2 : 1;
}

int Microkernel::count_registers() const {
    const Plan &plan = config.plan;
    const int base_count = get_accumulator_count() + get_product_register_count();
    if (plan.unrolls_window)
        return base_count + std::min(count_weight_stationary_registers(), count_input_stationary_registers());
    // Where a step's operands are wider than one lane's, LLVM loads them all first.
    if (plan.dot > 1 && get_partial_sum_count() > 1)
        return base_count + get_pixel_vector_count() + plan.register_filters;
    return base_count + std::min(plan.register_filters, get_pixel_vector_count()) + (plan.reduction_split > 1 ? 2 : 1);
}

int Microkernel::get_max_register_filters() const { return std::min(config.layer.group_filters(), 8); }

std::pair<int, int> Microkernel::get_slice_range() const { return {panel.filters, config.layer.group_filters()}; }

bool Microkernel::keeps_weights_in_registers() const {
    return config.plan.register_filters <= get_pixel_vector_count();
}

/// Halide emits statements in this order, and LLVM keeps a loaded value from its first use to its last. So the operands
/// of an inner loop stay in registers, while those of an outer loop pass through one.
Loops Microkernel::get_multiply_order(const Reduction &reduction, int update_index) const {
    if (!config.plan.unrolls_window) return keeps_weights_in_registers() ? Loops{k, g, x, y} : Loops{x, y, k, g};
    const Halide::RDom &r = reduction.domains[update_index];
    const Halide::RVar tap = unrolls_rows() ? r.w : r.z;
    const Halide::Var along = unrolls_rows() ? y : x, across = unrolls_rows() ? x : y;
    return is_weight_stationary() ? Loops{k, g, tap, along, across} : Loops{k, g, along, across, tap};
}

Loops Microkernel::schedule_channel_loop(const Reduction &reduction, int update_index) const {
    Halide::Func(reduction.accumulators).update(update_index).never_partition_all();
    return {};
}

void Microkernel::schedule(const Reduction &reduction, const Halide::LoopLevel &sums_level,
                           bool keeps_sums_in_registers) const {
    Halide::Func sums = reduction.sums, accumulators = reduction.accumulators;
    const Halide::Var column_tile("column_tile"), filter_tile("filter_tile"), group_tile("group_tile");
    const Loops tile{k, g, x, y};

    // A partial last tile shifts inwards and recomputes some sums, which costs no more than padding would.
    sums.compute_at(sums_level)
        .store_in(keeps_sums_in_registers ? MemoryType::Register : MemoryType::Heap)
        .split(x, column_tile, x, tile_width, TailStrategy::ShiftInwards)
        .split(k, filter_tile, k, panel.filters, TailStrategy::RoundUp)
        .split(g, group_tile, g, panel.groups, TailStrategy::RoundUp);
    sums.reorder(vectorize_stage(sums) + tile + Loops{column_tile, filter_tile, group_tile, b, a})
        .never_partition_all();
    unroll_loops(sums, tile);
    order_storage(sums);
    // An odd extent keeps the sums of consecutive points out of the same cache set.
    if (!keeps_sums_in_registers && config.plan.vector_dim == VectorDim::filters)
        sums.bound_storage(x, config.plan.epilogue_width | 1);

    accumulators.compute_at(sums, column_tile).store_in(MemoryType::Register);
    order_storage(accumulators);
    accumulators.reorder(vectorize_stage(accumulators) + tile);
    unroll_loops(accumulators, tile);

    for (int index = 0; index < std::ssize(reduction.domains); ++index) {
        const Halide::RDom &r = reduction.domains[index];
        Halide::Stage update = accumulators.update(index);
        Loops order = Loops{r.x} + vectorize_stage(update);
        const Loops unrolled = get_multiply_order(reduction, index) + schedule_channel_loop(reduction, index);
        order = order + unrolled;
        for (const Halide::RVar &step : {r.y, r.z, r.w})
            if (std::ranges::none_of(unrolled, [&](const auto &loop) { return loop.name() == step.name(); }))
                order.emplace_back(step);
        update.reorder(order + Loops{n, b, a});
        if (config.plan.dot > 1) update.atomic().vectorize(r.x);
        unroll_loops(update, unrolled);
    }
}

}  // namespace convc
