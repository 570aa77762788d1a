// The instruction cost that all output stores share.
#include "schedules/common/tiled_kernel.h"

namespace convc {
namespace {

const CostConstant output_factor("output_factor"), spill_factor("spill_factor");
/// The instructions that convert a vector to another output type, and that add one more partial sum.
const CostConstant narrowing_instructions("narrowing_instructions"),
    partial_sum_instructions("partial_sum_instructions");

/// The registers that the epilogue needs for constants and temporaries.
constexpr int epilogue_register_count = 6;
constexpr int dequantization_instruction_count = 3;

/// Counted in generators/common/epilogue.cpp.
int count_activation_instructions(const Activation &activation) {
    using Kind = Activation::Kind;
    switch (activation.kind) {
    case Kind::none: return 0;
    case Kind::relu: return 1;
    case Kind::relu6:
    case Kind::clamp:
    case Kind::leaky_relu: return 2;
    case Kind::hardswish: return 5;
    default: return 25;
    }
}

}  // namespace

double OutputStore::estimate_cycles(const Workload &workload) const {
    const Layer &layer = config.layer;
    const AxisTiling &rows = config.geometry.rows, &columns = config.geometry.columns;
    const double phase_count = config.geometry.get_phase_count(), output_count = rows.tile * columns.tile * phase_count;
    const double partial_sum_count = microkernel.get_partial_sum_count();
    const InstructionMix along_rows = workload.kernel.count_output_transform(rows),
                         along_columns = workload.kernel.count_output_transform(columns);

    // For one vector of each of a tile's outputs.
    const double transform_count = partial_sum_count * phase_count;
    InstructionMix instructions{.multiplies = transform_count * (columns.get_point_count() * along_rows.multiplies +
                                                                 rows.tile * along_columns.multiplies),
                                .additions = transform_count * (columns.get_point_count() * along_rows.additions +
                                                                rows.tile * along_columns.additions),
                                .loads = keeps_sums_in_registers() ? 0 : partial_sum_count * config.get_point_count(),
                                .stores = output_count,
                                .scalar = workload[predicate_instructions] * output_count};
    instructions.additions +=
        output_count * (workload.kernel.count_output_operations() + count_activation_instructions(layer.activation) +
                        (layer.is_quantized() ? dequantization_instruction_count : 0) +
                        (layer.output_type == ElementType::f32 ? 0 : workload[narrowing_instructions]) +
                        workload[partial_sum_instructions] * (partial_sum_count - 1));
    const double live_count =
        (columns.get_point_count() + 1.0) * rows.tile * get_shuffled_vector_count() + epilogue_register_count;
    const double spill_count = config.plan.vector_dim == VectorDim::channels && rows.is_transformed()
                                   ? partial_sum_count * output_count
                                   : std::max(0.0, live_count - config.isa.registers);
    instructions.stores += workload[spill_factor] * spill_count;
    instructions.loads += workload[spill_factor] * spill_count;
    add_store_instructions(workload, output_count, instructions);

    const double vector_count = workload.epilogue_count * microkernel.get_epilogue_filter_count() *
                                config.plan.epilogue_width * config.plan.register_rows / config.vector_width;
    return vector_count * workload.count_cycles(instructions) * workload[output_factor];
}

}  // namespace convc
