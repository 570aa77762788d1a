#include "schedules/cost/workload.h"

#include <bit>
#include <cmath>

#include "schedules/common/tiled_kernel.h"

namespace convc {
namespace {

const CostConstant port_overlap("port_overlap"), unaligned_factor("unaligned_factor");

/// For one column of blocks with flat tiles. The last block has fewer rows, but computes whole passes.
double count_flat_epilogues(const TiledKernel &kernel, const TileCounts &output) {
    const BlockGeometry &geometry = kernel.get_config().geometry;
    const int64_t row_count = geometry.images > 1 ? int64_t{output.images} * geometry.tile_rows : output.rows;
    const int rows_per_block = geometry.images * geometry.tile_rows;
    const int64_t full_block_count = row_count / rows_per_block;
    const int tail_tile_count = static_cast<int>(row_count % rows_per_block) * geometry.tile_columns;
    return (geometry.images > 1 ? 1.0 : output.images) *
           (static_cast<double>(full_block_count) * kernel.get_epilogue_count() +
            ceil_div(tail_tile_count, kernel.get_config().plan.epilogue_width));
}

}  // namespace

Workload::Workload(const TiledKernel &kernel, const Calibration &calibration, int dynamic_extent)
    : kernel(kernel), config(kernel.get_config()), cpu(config.problem.cpu), calibration(calibration),
      output(config.count_output_tiles(dynamic_extent)) {
    const BlockGeometry &geometry = config.geometry;
    const Layer &layer = config.layer;
    const Plan &plan = config.plan;
    const Microkernel &microkernel = kernel.get_microkernel();
    const int column_block_count = ceil_div(output.columns, geometry.tile_columns);
    block_count =
        1.0 * column_block_count * ceil_div(output.rows, geometry.tile_rows) * ceil_div(output.images, geometry.images);
    call_count = block_count * geometry.get_slice_count();

    const double row_count = 1.0 * output.images * round_up(output.rows, plan.register_rows);
    const double column_count =
        round_up(output.columns, config.has_flat_tiles() ? geometry.tile_columns : plan.epilogue_width);
    valid_tile_fraction = row_count * column_count / (block_count * geometry.get_tile_count());
    const double passes_per_filter = config.has_flat_tiles()
                                         ? column_block_count * count_flat_epilogues(kernel, output)
                                         : row_count * column_count / (plan.epilogue_width * plan.register_rows);
    const double filter_count = 1.0 * geometry.get_slice_count() * plan.slice;
    epilogue_count = passes_per_filter * filter_count / microkernel.get_epilogue_filter_count();
    register_tile_count = passes_per_filter * filter_count / microkernel.get_panel_width() *
                          ceil_div(plan.epilogue_width, microkernel.tile_width) * config.get_point_count();
    step_count = microkernel.get_step_count();

    const double pixel_count =
        1.0 * output.images * output.rows * geometry.rows.tile * output.columns * geometry.columns.tile;
    const auto count_read_inputs = [](const AxisTiling &axis) { return std::min(axis.stride, axis.kernel); };
    input_bytes = pixel_count * count_read_inputs(geometry.rows) * count_read_inputs(geometry.columns) *
                  layer.channels * get_element_bytes(layer.input_type);
    output_bytes = pixel_count * geometry.get_phase_count() * layer.filters * get_element_bytes(layer.output_type) *
                   (layer.has_residual() ? 2 : 1);
    panel_bytes = step_count * microkernel.get_panel_width() * microkernel.get_partial_sum_count() * float_bytes;
    slice_bytes = panel_bytes * config.get_point_count() * plan.slice / microkernel.get_panel_width();
    operand_bytes =
        static_cast<double>(kernel.get_input_packing().get_operand_floats()) * float_bytes * valid_tile_fraction;
    const OutputStore &store = kernel.get_output_store();
    sum_bytes = store.keeps_sums_in_registers() ? 0 : static_cast<double>(store.get_sum_floats()) * float_bytes;
}

double Workload::count_cycles(InstructionMix instructions, double overlap) const {
    auto &[multiplies, additions, loads, stores, scalar] = instructions;
    if (!config.isa.fused_multiply_add) additions += multiplies;
    const double uops_per_vector = std::max(1.0, 32.0 * config.vector_width / cpu.vector_bits);
    const double adder_count = config.isa.fused_multiply_add ? cpu.fadd_port_count : std::max(1, cpu.fadd_port_count);
    const double arithmetic_cycles =
        std::max(multiplies / cpu.fma_port_count, (multiplies + additions) / (cpu.fma_port_count + adder_count));
    return combine_with_p_norm({uops_per_vector * arithmetic_cycles, uops_per_vector * loads / cpu.loads,
                                uops_per_vector * stores / cpu.stores,
                                (multiplies + additions + loads + stores + scalar) / cpu.issue_width},
                               overlap);
}

double Workload::count_cycles(const InstructionMix &instructions) const {
    return count_cycles(instructions, calibration[port_overlap]);
}

double Workload::get_unaligned_factor() const {
    return 1 + calibration[unaligned_factor] * config.vector_width * float_bytes / cache_line_bytes;
}

/// Counted in generators/common/conversions.cpp.
double Workload::count_conversion_instructions() const {
    constexpr int widening_count = 2, emulated_f16_count = 10, bf16_rounding_count = 7;
    const Layer &layer = config.layer;
    const bool emulates_f16 = layer.input_type == ElementType::f16 && !config.isa.has_f16_conversion;
    const bool is_widened = get_element_bytes(layer.input_type) * config.plan.dot != 4;
    return (!is_widened    ? 0
            : emulates_f16 ? emulated_f16_count
                           : widening_count) +
           (config.arithmetic.rounds_input() ? bf16_rounding_count : 0) + (layer.input_zero_point != 0 ? 1 : 0);
}

double combine_with_p_norm(std::initializer_list<double> times, double exponent) {
    exponent = std::max(1.0, exponent);
    double sum = 0;
    for (const double time : times) sum += time > 0 ? std::pow(time, exponent) : 0;
    return std::pow(sum, 1 / exponent);
}

double count_shuffles(int vector_count) {
    const int halving_count = std::countr_zero(static_cast<unsigned>(vector_count));
    return halving_count + (vector_count >> halving_count) - 1;
}

}  // namespace convc
