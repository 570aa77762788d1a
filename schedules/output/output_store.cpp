// The loops of a block and the stages that all output stores share.
#include "schedules/output/output_store.h"

#include "generators/common/conversions.h"
#include "generators/common/epilogue.h"
#include "schedules/common/weight_layout.h"
#include "schedules/input/tile_packing.h"
#include "schedules/output/store_stages.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Expr;
using Halide::Func;
using Halide::LoopLevel;
using Halide::MemoryType;
using Halide::TailStrategy;
using Halide::Var;

constexpr int max_unrolled_phases = 16, max_unrolled_outputs = 72;
/// Only a stride in the hundreds needs a larger buffer for the transpose. Such an output is scattered instead.
constexpr int64_t max_staging_floats_per_tile = 1 << 16;

}  // namespace

std::unique_ptr<OutputStore> select_output_store(const KernelConfig &config, const Microkernel &microkernel) {
    const VectorDim vector_dim = config.plan.vector_dim;
    if (vector_dim == VectorDim::pixels || vector_dim == VectorDim::channels)
        return make_row_store(config, microkernel);
    if (config.layer.layout == Layout::nchw &&
        int64_t{config.geometry.get_phase_count()} * config.vector_width <= max_staging_floats_per_tile)
        return make_transposed_store(config, microkernel);
    return make_channel_store(config, microkernel);
}

Expr store_with_epilogue(const Arithmetic &arithmetic, const Expr &total,
                         const std::function<MemoryAccess(Tensor)> &locate, const Expr &dependency) {
    const Expr residual =
        load_as_float(arithmetic.layer.output_type, locate(Tensor::residual), arithmetic.has_f16_conversion);
    return store(locate(Tensor::output), apply_epilogue(arithmetic, total, residual), dependency);
}

bool OutputStore::keeps_sums_in_registers() const {
    return config.get_point_count() == 1 && config.plan.epilogue_width == microkernel.tile_width &&
           config.plan.vector_dim != VectorDim::channels &&
           microkernel.get_epilogue_filter_count() == microkernel.get_panel_width();
}

bool OutputStore::has_phase_loops() const {
    const BlockGeometry &geometry = config.geometry;
    const int phase_count = geometry.get_phase_count();
    return phase_count > max_unrolled_phases ||
           (phase_count > 1 &&
            phase_count * geometry.rows.tile * geometry.columns.tile * get_interleaved_filter_count() >
                max_unrolled_outputs);
}

std::pair<int, int> OutputStore::get_phases_per_pass() const {
    const BlockGeometry &geometry = config.geometry;
    if (!has_phase_loops()) return {geometry.rows.phases, geometry.columns.phases};
    return {1, is_along_row() ? geometry.columns.phases : 1};
}

int64_t OutputStore::get_sum_floats() const {
    const auto [row_phases, column_phases] = get_phases_per_pass();
    const int64_t per_point =
        saturating_multiply(int64_t{microkernel.get_epilogue_filter_count()} * microkernel.get_partial_sum_count(),
                            int64_t{config.plan.epilogue_width} * config.plan.register_rows);
    return saturating_multiply(per_point, config.get_point_count() / config.geometry.get_phase_count() * row_phases *
                                              column_phases);
}

/// Halide adds the neighbouring lanes of a wide vector by halving it, which takes three instructions for each sum.
Func OutputStore::reduce_partial_sums(const StoreOperands &operands, const LoopLevel &level) const {
    const bool is_quantized = config.layer.is_quantized();
    const Halide::RDom r(0, microkernel.get_partial_sum_count(), "partial_sum");
    const Expr partial_sum = operands.stages.outputs(r, k, g, x, ox, y, oy, n);
    const Expr bias =
        config.layer.bias ? Halide::reinterpret<float>(operands.filter_values(k, g, WeightLayout::bias_row)) : 0.0F;
    Func reduced("reduced_sums");
    reduced(k, g, x, ox, y, oy, n) = is_quantized ? Expr(0) : bias;
    reduced(k, g, x, ox, y, oy, n) += is_quantized ? Halide::cast<int>(partial_sum) : partial_sum;

    const Var &inner = is_along_row() ? x : k, &outer = is_along_row() ? k : x;
    reduced.compute_at(level).store_in(MemoryType::Register).reorder_storage(inner, outer);
    reduced.vectorize(inner).unroll(outer).unroll(ox);
    reduced.update().reorder(r.x, inner, outer).atomic().vectorize(r.x).vectorize(inner).unroll(outer).unroll(ox);
    return reduced;
}

/// Quantized sums are scaled before the filters are interleaved, so that the scales load as plain vectors or
/// broadcasts.
Func OutputStore::define_totals(const StoreOperands &operands, const LoopLevel &level) const {
    Expr total = microkernel.get_partial_sum_count() > 1 ? reduce_partial_sums(operands, level)(k, g, x, ox, y, oy, n)
                                                         : operands.stages.outputs(0, k, g, x, ox, y, oy, n);
    Func totals("totals");
    if (!config.layer.is_quantized()) {
        totals(k, g, x, ox, y, oy, n) = total;
        return totals;
    }
    const BlockGeometry &geometry = config.geometry;
    const Expr phase =
        operands.offset_count == 1 ? 0 : oy / geometry.rows.tile * geometry.columns.phases + ox / geometry.columns.tile;
    const auto load_value = [&](const Expr &row) {
        return operands.filter_values(k, microkernel.get_weight_group(), row);
    };
    totals(k, g, x, ox, y, oy, n) =
        config.arithmetic.dequantize(total, load_value(WeightLayout::first_offset_row + phase),
                                     Halide::reinterpret<float>(load_value(WeightLayout::scale_row)));

    const Var &inner = is_along_row() ? x : config.plan.vector_dim == VectorDim::groups ? g : k;
    totals.compute_at(level).store_in(MemoryType::Register).vectorize(inner).unroll(ox);
    microkernel.order_storage(totals);
    for (const Var &other : {k, g, x})
        if (!other.same_as(inner)) totals.unroll(other);
    return totals;
}

/// The outputs of a tile share subexpressions, so the stage is unrolled over all of them.
void OutputStore::schedule_output_stage(Func func, const Var &column_var, const LoopLevel &level,
                                        bool is_in_registers) const {
    func.compute_at(level).store_in(is_in_registers ? MemoryType::Register : MemoryType::Heap);
    microkernel.order_storage(func);
    func.reorder(microkernel.vectorize_stage(func) + Loops{oy, column_var, k, g, x}).unroll(oy).unroll(column_var);
    if (is_in_registers) func.unroll(k).unroll(g).unroll(x);
}

StoredOutput OutputStore::define(const StoreOperands &operands) const {
    const BlockGeometry &geometry = config.geometry;
    const Plan &plan = config.plan;
    Func output("output");
    const Func totals = define_totals(operands, {output, oy});

    const TilePosition position = config.has_flat_tiles() ? get_flat_tile_position(geometry, x) : TilePosition{x, y, n};
    const Expr tile_column = operands.input_packing.get_tile_column(operands.tensors, position.column);
    const StoreElement element{
        {operands.tensors.get_first_output_channel() + k, geometry.columns.get_output_index<Expr>(tile_column, ox),
         geometry.rows.get_output_index<Expr>(position.row, oy), position.image},
        tile_column.same_as(position.column) ? Halide::cast<bool>(1)
                                             : tile_column >= x / microkernel.tile_width * microkernel.tile_width,
        [&](const Expr &filter, const Expr &column, const Expr &index_in_tile) -> Expr {
            if (geometry.slice.groups == 1) return totals(filter, 0, column, index_in_tile, y, oy, n);
            return totals(filter % geometry.slice.filters, filter / geometry.slice.filters, column, index_in_tile, y,
                          oy, n);
        }};
    output(k, x, ox, y, oy, n) = store_element(operands, element);

    const Var filter_pass("filter_pass"), column_pass("column_pass"), row_pass("row_pass");
    const int filters_per_vector = get_interleaved_filter_count(), per_tile = get_elements_per_tile();
    const int elements_per_pixel = microkernel.get_elements_per_pixel();
    output.compute_root()
        .bound(k, 0, plan.slice / filters_per_vector / elements_per_pixel)
        .bound(x, 0, operands.valid_extents.columns * per_tile * elements_per_pixel)
        .bound(ox, 0, is_along_row() ? 1 : geometry.columns.tile * geometry.columns.phases)
        .bound(y, 0, operands.valid_extents.rows)
        .bound(oy, 0, geometry.rows.tile * geometry.rows.phases)
        .bound(n, 0, operands.valid_extents.images)
        .split(k, filter_pass, k, microkernel.get_epilogue_filter_count() / filters_per_vector, TailStrategy::RoundUp)
        .split(x, column_pass, x, plan.epilogue_width * per_tile, TailStrategy::RoundUp)
        .split(y, row_pass, y, plan.register_rows, TailStrategy::RoundUp);
    // Interleaved outputs are stored as one wide vector, so that its shuffles are computed together.
    if (is_along_row())
        output.split(x, x, lane, config.vector_width * per_tile, TailStrategy::RoundUp);
    else
        output.split(k, k, lane,
                     plan.reduction_split > 1 ? microkernel.panel.filters
                                              : config.vector_width * get_shuffled_vector_count(),
                     TailStrategy::RoundUp);

    Loops passes = plan.inner_loop == InnerLoop::pixels ? Loops{column_pass, row_pass, n, filter_pass}
                                                        : Loops{filter_pass, column_pass, row_pass, n};
    if (has_phase_loops()) {
        output.split(ox, px, ox, geometry.columns.tile, TailStrategy::RoundUp)
            .split(oy, py, oy, geometry.rows.tile, TailStrategy::RoundUp);
        passes = Loops{px, py} + passes;
    }
    output.reorder(Loops{lane, ox, oy, k, x, y} + passes).vectorize(lane).unroll(ox);

    // With partial sums in all lanes, one vector of outputs comes from more sums than there are registers.
    const bool is_in_registers = plan.vector_dim != VectorDim::channels;
    if (is_in_registers) output.unroll(oy);
    if (keeps_sums_in_registers()) output.unroll(k).unroll(x).unroll(y);
    if (operands.stages.intermediate.defined())
        schedule_output_stage(operands.stages.intermediate, b, {output, k}, true);
    if (geometry.is_transformed() || is_in_registers)
        schedule_output_stage(operands.stages.outputs, ox, {output, k}, is_in_registers);
    return {call_at_origin(output), {output, passes.front()}};
}

int OutputStore::get_shuffled_vector_count() const {
    return config.plan.vector_dim == VectorDim::groups ? config.geometry.slice.filters : 1;
}

}  // namespace convc
