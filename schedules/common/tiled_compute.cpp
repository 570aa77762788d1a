// Connects a tiled kernel's parts and its algorithm into the pipeline that computes one block.
#include "generators/common/summation.h"
#include "schedules/common/prefetch.h"
#include "schedules/common/tiled_kernel.h"
#include "schedules/common/tiled_stages.h"
#include "schedules/output/store_stages.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Expr;
using Halide::Func;

ValidExtents get_valid_extents(const KernelConfig &config, const BlockTensors &tensors) {
    const BlockGeometry &geometry = config.geometry;
    const auto count_tiles = [](const BlockAxis &axis, const AxisTiling &tiling, int tile_count) {
        return Halide::min(tiling.count_tiles(axis.count_valid_outputs(tiling.get_output_extent(tile_count))),
                           tile_count);
    };
    const auto round_up_within = [](const Expr &count, int multiple, int extent) {
        return multiple == extent ? Expr(extent)
                                  : Halide::min((count + multiple - 1) / multiple, extent / multiple) * multiple;
    };
    const Expr rows = count_tiles(tensors.rows, geometry.rows, geometry.tile_rows);
    const Expr columns = config.has_flat_tiles()
                             ? ((tensors.valid_image_count - 1) * geometry.tile_rows + rows) * geometry.tile_columns
                             : count_tiles(tensors.columns, geometry.columns, geometry.tile_columns);
    const TileCounts block = config.get_block_extents();
    return {round_up_within(columns, config.plan.epilogue_width, block.columns),
            round_up_within(rows, config.plan.register_rows, block.rows),
            round_up_within(tensors.valid_image_count, 1, block.images)};
}

/// The stored (segment, point) of a weight along one axis.
std::pair<Expr, Expr> get_stored_tap(const AxisTiling &axis, const AxisTiling &stored, const Expr &segment,
                                     const Expr &point) {
    if (stored.phases == axis.phases) return {segment, point};
    return {Halide::clamp(axis.get_user_tap(segment, point), 0, axis.user_kernel - 1), 0};
}

Func define_packed_weight_loads(const KernelConfig &config, const WeightLayout &layout, const BlockTensors &tensors) {
    const auto [column_segment, column_point] = get_stored_tap(config.geometry.columns, layout.columns, sx, b);
    const auto [row_segment, row_point] = get_stored_tap(config.geometry.rows, layout.rows, sy, a);
    Func weights("packed_weights");
    weights(c, k, g, sx, sy, b, a) = config.arithmetic.load_packed_weight(layout.locate_weight(
        {c, tensors.first_filter + k, tensors.first_group + g, column_segment, row_segment, column_point, row_point}));
    return weights;
}

/// The 32 bits (k, g, row) of the slice's per-filter values.
Func define_filter_value_loads(const WeightLayout &layout, const BlockTensors &tensors) {
    Func values("filter_values");
    values(k, g, c) =
        load(Halide::UInt(32), {"packed", layout.locate_value(c, tensors.first_filter + k, tensors.first_group + g)});
    return values;
}

}  // namespace

ComputePipelines TiledKernel::define_compute(const BlockOrigin &origin) const {
    const BlockTensors tensors(config.geometry, config.arithmetic, origin);
    const ValidExtents valid_extents = get_valid_extents(config, tensors);
    const WeightLayout layout = get_weight_layout();
    const Func values = define_filter_value_loads(layout, tensors);

    Func bias("bias"), extra_values("extra_values");
    bias(k, g) = config.layer.bias && !output_store_->adds_bias()
                     ? Halide::reinterpret<float>(values(k, g, WeightLayout::bias_row))
                     : config.arithmetic.get_zero_accumulator();
    extra_values(k, g, c) = Halide::reinterpret<float>(values(k, g, WeightLayout::first_extra_row + c));
    const ReductionShape shape{config.arithmetic,
                               config.geometry.rows,
                               microkernel_->get_reduction_columns(),
                               microkernel_->get_reduction_channel_count(),
                               microkernel_->get_partial_sum_count(),
                               microkernel_->get_weight_group()};
    const ConvolutionStages stages = define_convolution(
        {tensors, valid_extents, shape, define_packed_weight_loads(config, layout, tensors), bias, extra_values});

    const StoredOutput output =
        output_store_->define({tensors, valid_extents, *input_packing_, stages, values, layout.offset_count});
    microkernel_->schedule(stages.reduction, output.sums_level, output_store_->keeps_sums_in_registers());

    BlockPipeline pipeline{Halide::cast<float>(output.root) + Halide::cast<float>(stages.dependency),
                           4 * output_store_->get_staging_floats()};
    // Elsewhere the predicates cost little beside the products, and a second version only slows the compiler.
    if (config.plan.skips_input_packing || config.plan.vector_dim != VectorDim::filters ||
        config.layer.rows.input == dynamic_size || config.layer.columns.input == dynamic_size) {
        pipeline.versioning = {StageTag(stages.reduction.accumulators), std::nullopt};
        if (output_store_->keeps_sums_in_registers()) pipeline.versioning->register_sums.emplace(stages.reduction.sums);
    }
    pipeline.tensor_prefetches = plan_tensor_prefetches(*this, tensors, stages.reduction);
    pipeline.weight_prefetch = plan_weight_prefetch(*this, tensors, stages.reduction);
    if (!config.layer.is_quantized()) {
        const int term_count = microkernel_->get_channel_step_count() * config.geometry.rows.get_segment_count() *
                               microkernel_->get_reduction_columns().get_segment_count();
        pipeline.summation = {StageTag(stages.reduction.accumulators), term_count,
                              max_accumulator_terms / config.plan.dot};
    }
    return {pipeline};
}

}  // namespace convc
