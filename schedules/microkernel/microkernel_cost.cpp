// The instruction cost that all microkernels share.
#include <cmath>

#include "schedules/microkernel/microkernel.h"

namespace convc {
namespace {

// Cycles beyond the counted instructions.
const CostConstant register_tile_cycles("register_tile_cycles"), loop_cycles("loop_cycles"), step_cycles("step_cycles");
/// For each accumulator beyond half the registers: a long burst of stores fills the store queue.
const CostConstant store_burst_cycles("store_burst_cycles");
/// The p-norm exponent that combines the ports' times in a reduction step.
const CostConstant step_overlap("step_overlap");

// Factors on counted instructions.
const CostConstant sum_store_factor("sum_store_factor"), weight_prefetch_factor("weight_prefetch_factor"),
    dependency_chain_factor("dependency_chain_factor"), window_conflict_factor("window_conflict_factor");
// Instructions for each predicate, and for each live address beyond those that fit the general registers.
const CostConstant row_predicate_instructions("row_predicate_instructions"),
    column_predicate_instructions("column_predicate_instructions"), address_spill_factor("address_spill_factor");
/// The additions for each accumulator where dot=2 has no accumulating instruction.
const CostConstant x86_dot_additions("x86_dot_additions");
/// The fraction of an L1 set's ways that can be filled without conflict misses.
const CostConstant usable_way_fraction("usable_way_fraction");

constexpr int address_register_count = 6;
constexpr int page_bytes = 4096;

}  // namespace

InstructionMix Microkernel::count_step_instructions(const Workload &workload, double operand_count) const {
    InstructionMix step{.multiplies = 1.0 * get_accumulator_count(),
                        .loads = operand_count * workload[vector_operand_factor]};
    if (config.plan.skips_input_packing && config.layer.channels % config.vector_width != 0)
        step.loads *= workload.get_unaligned_factor();
    step.loads += config.plan.register_filters;
    return step;
}

double Microkernel::estimate_step_cycles(const Workload &workload, const InstructionMix &step) const {
    const Plan &plan = config.plan;
    // A weight-stationary window issues the taps of each sum consecutively, and each depends on the previous one.
    const double chain_ratio = plan.unrolls_window && is_weight_stationary()
                                   ? workload[dependency_chain_factor] * get_window_axis().get_segment_count() *
                                         workload.cpu.fma_latency / plan.register_filters
                                   : 0;
    return workload.count_cycles(step, workload[step_overlap]) * (1 + chain_ratio);
}

double Microkernel::estimate_cycles(const Workload &workload) const {
    const Plan &plan = config.plan;
    const AxisTiling &axis = get_window_axis();
    const double accumulator_count = get_accumulator_count();
    const double unrolled_taps = plan.unrolls_window ? axis.get_segment_count() : 1;
    const double window = 1.0 * axis.get_input_extent(get_window_output_count()) / axis.get_input_spacing();
    const double loads_per_operand =
        plan.unrolls_window ? std::min(1.0, window / (unrolled_taps * get_window_output_count())) : 1;
    const double operand_count = loads_per_operand * get_pixel_vector_count() * get_group_vector_count();

    InstructionMix step = count_step_instructions(workload, operand_count);
    const double iterations_per_step = 1 / unrolled_taps;
    step.scalar += 2 * iterations_per_step;
    if (plan.skips_input_packing) {
        step.scalar += operand_count * count_predicate_instructions(workload);
        step.additions += operand_count * workload.count_conversion_instructions();
    }
    // NEON widens and adds pairwise, in three more instructions.
    if (plan.dot == 2 && config.layer.is_quantized() && config.isa.byte_dot != ByteDot::unsigned_operands)
        step.additions += accumulator_count * (config.isa.multiplies_by_lane ? 3 : workload[x86_dot_additions]);
    if (plan.prefetches_weights) {
        const double bytes_per_step =
            workload.slice_bytes * workload.call_count / workload.register_tile_count / workload.step_count;
        step.scalar += workload[weight_prefetch_factor] * (1 + std::ceil(bytes_per_step / cache_line_bytes));
    }
    const bool may_conflict = plan.skips_input_packing && config.layer.layout == Layout::nhwc;
    const double cycles_per_step =
        (std::max(estimate_step_cycles(workload, step), 1.0 * workload.cpu.fma_latency) + workload[step_cycles]) *
        (1 + (may_conflict ? estimate_conflict_ratio(workload) : 0));

    const double channel_steps = get_channel_step_count();
    const double steps_per_loop = plan.unrolls_window  ? unrolled_taps * channel_steps
                                  : channel_steps <= 4 ? channel_steps * get_reduction_columns().get_segment_count()
                                                       : channel_steps;
    const double tile_cycles =
        workload[register_tile_cycles] +
        workload[store_burst_cycles] * std::max(0.0, accumulator_count - config.isa.registers / 2.0) +
        (workload.sum_bytes == 0 ? 0 : workload[sum_store_factor] * accumulator_count / workload.cpu.stores);
    return workload.register_tile_count * (workload.step_count * get_unskipped_row_fraction() *
                                               (cycles_per_step + workload[loop_cycles] / steps_per_loop) +
                                           tile_cycles);
}

double Microkernel::get_boundary_tile_fraction(const Workload &workload, bool includes_rows) const {
    return std::min(1.0, 2.0 * tile_width / workload.output.columns +
                             (includes_rows ? 2.0 * config.plan.register_rows / workload.output.rows : 0));
}

/// Tiles in the interior run a version without predicates, unless they have only a few.
double Microkernel::count_predicate_instructions(const Workload &workload) const {
    const auto &[layer, rows, columns, images, tile_rows, tile_columns, slice] = config.geometry;
    const Plan &plan = config.plan;
    const AxisGeometry row_geometry = layer.geometry(layer.rows), column_geometry = layer.geometry(layer.columns);
    const double load_count =
        plan.unrolls_window ? columns.get_input_extent(plan.register_columns) : plan.register_columns;
    const int tail = (round_up(workload.output.columns, tile_columns) - workload.output.columns) * columns.stride;
    const bool checks_rows =
        !config.skips_padding_rows &&
        (row_geometry.pad_before != 0 || row_geometry.pad_after != 0 || workload.output.rows % tile_rows != 0);
    const double boundary_load_count =
        layer.columns.input == dynamic_size
            ? load_count
            : std::min<double>(load_count, column_geometry.pad_before + column_geometry.pad_after + tail);
    const double predicate_count = checks_rows ? load_count : boundary_load_count;
    return (predicate_count > max_unversioned_predicates ? get_boundary_tile_fraction(workload, checks_rows) : 1) *
           ((checks_rows ? workload[row_predicate_instructions] : 0) +
            workload[column_predicate_instructions] * boundary_load_count / load_count) *
           (1 + workload[address_spill_factor] *
                    std::max(0.0, predicate_count * plan.register_rows - address_register_count));
}

/// Addresses that are a multiple of 4 KiB apart map to one set of L1, which has one way for each 4 KiB of its size.
double Microkernel::get_set_pressure(const Workload &workload, double pixel_count, int stride) const {
    const int64_t stride_bytes = get_element_bytes(config.layer.input_type) * int64_t{config.layer.channels} * stride;
    const double set_count = 1.0 * page_bytes / std::gcd(page_bytes, stride_bytes),
                 way_count = 1024.0 * workload.cpu.l1_kib / page_bytes;
    return std::max(0.0, pixel_count / set_count / way_count - workload[usable_way_fraction]);
}

/// A pixel should stay in L1 until the rows below have read it too.
double Microkernel::estimate_conflict_ratio(const Workload &workload) const {
    const double pixel_count = 1.0 * config.geometry.rows.get_input_extent(config.plan.register_rows) *
                               config.geometry.columns.get_input_extent(config.plan.register_columns);
    return workload[window_conflict_factor] * std::min(2.0, get_set_pressure(workload, pixel_count, 1));
}

double Microkernel::get_unskipped_row_fraction() const {
    const Layer &layer = config.layer;
    if (!config.skips_padding_rows || layer.transposed || layer.rows.input == dynamic_size) return 1;
    const AxisGeometry rows = layer.geometry(layer.rows);
    const auto count_skipped = [&](double pad) {
        return pad * (pad / config.geometry.rows.dilation + 1) / 2 / config.geometry.rows.stride;
    };
    return std::max(1.0 / layer.rows.kernel, 1 - (count_skipped(rows.pad_before) + count_skipped(rows.pad_after)) /
                                                     rows.output / layer.rows.kernel);
}

}  // namespace convc
