// Winograd's three stages in a tiled kernel. With float weights, an accuracy check precedes each block, and a direct
// child plan computes the blocks that fail it.
#include <numeric>

#include "generators/common/user_weights.h"
#include "generators/winograd/error_model.h"
#include "generators/winograd/winograd.h"
#include "schedules/common/tiled_stages.h"
#include "schedules/direct/direct.h"
#include "schedules/winograd/accuracy_check_schedule.h"
#include "schedules/winograd/winograd.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Func;

/// Leaves room for the child's weights and the norms within 32-bit indices.
constexpr int64_t max_checked_weight_floats = int64_t{1} << 29;

class WinogradKernel : public TiledKernel {
public:
    WinogradKernel(const Problem &problem, const Plan &plan)
        : TiledKernel(winograd_algorithm, problem, plan, get_tile_shape(plan)) {
        assemble_parts();
    }

    Rejection check_legality() const override {
        if (config.plan.dot != (is_checked_ ? 1 : 2))
            return reject("winograd needs dot={} with this weight_type, but dot={}", is_checked_ ? 1 : 2,
                          config.plan.dot);
        if (Rejection rejection = TiledKernel::check_legality()) return rejection;
        // Each axis scales the sums by an even number, which costs one bit.
        const double max_sum = get_microkernel().get_max_integer_sum() * get_microkernel().get_partial_sum_count();
        if (!is_checked_ && max_sum >= (1 << 29))
            return reject("winograd needs integer sums under 2^29, but they reach {:.0f}", max_sum);
        if (is_checked_ && get_weight_layout().get_size() > max_checked_weight_floats)
            return reject("the transformed weights would take {} MiB, above the limit of 2048",
                          get_weight_layout().get_size() >> 18);
        return {};
    }

    std::vector<std::string> describe_plan() const override {
        const auto describe_axis = [](const AxisTiling &axis) -> std::string {
            if (!axis.is_transformed()) return "not transformed";
            return fmt::format("F({},{}){}", axis.tile, axis.taps,
                               axis.get_segment_count() > 1 ? fmt::format(" in {} segments", axis.get_segment_count())
                                                            : "");
        };
        std::vector<std::string> sentences{
            fmt::format("Rows are {} and columns are {}, with an expected error of {:.0e} of sum |x| |w|.",
                        describe_axis(config.geometry.rows), describe_axis(config.geometry.columns),
                        is_checked_ ? get_expected_error(config.geometry) : 0.0)};
        sentences.append_range(TiledKernel::describe_plan());
        return sentences;
    }

    int64_t get_packed_bytes() const override {
        return 4 * get_check_offset() +
               (is_checked_ ? 4 * make_check().get_norm_floats() + make_fallback()->get_packed_bytes() : 0);
    }

    ComputePipelines define_compute(const BlockOrigin &origin) const override {
        ComputePipelines pipelines = TiledKernel::define_compute(origin);
        if (!is_checked_) return pipelines;
        for (const CheckPrecision precision : {CheckPrecision::coarse, CheckPrecision::fine})
            pipelines.checks.push_back(make_check().define_check(origin, precision));
        pipelines.fallback = make_fallback()->define_compute(origin).main;
        return pipelines;
    }

    BlockPipeline define_pack() const override {
        BlockPipeline pipeline = TiledKernel::define_pack();
        if (is_checked_) pipeline.root += make_check().define_pack() + make_fallback()->define_pack().root;
        return pipeline;
    }

    TileCounts get_min_block_extents() const override {
        if (!is_checked_) return {1, 1, 1};
        return {
            1, ceil_div(get_min_checked_output_count(config.layer, config.layer.rows), config.geometry.rows.tile),
            ceil_div(get_min_checked_output_count(config.layer, config.layer.columns), config.geometry.columns.tile)};
    }

    /// Counted in generators/winograd/transforms.cpp. A factor of 1 makes an addition of a multiply-add.
    InstructionMix count_input_transform(const AxisTiling &axis) const override {
        const double point_count = axis.get_point_count();
        if (!is_checked_ && point_count > 4) return {0, point_count * (point_count - 2), point_count, point_count};
        const double pair_count = get_pair_count(axis), operation_count = pair_count * point_count;
        const double addition_count = pair_count == 1 ? operation_count : point_count >= 7 ? 2 : 0;
        return {operation_count - addition_count, addition_count, point_count, point_count};
    }

    InstructionMix count_output_transform(const AxisTiling &axis) const override {
        const double point_count = axis.get_point_count();
        if (!is_checked_ && point_count > 4) return {0, axis.tile * (point_count - 2) + 2};
        const double pair_count = get_pair_count(axis), unit_pair_count = pair_count == 1 || point_count >= 7 ? 1 : 0;
        return {(axis.tile - 1) * (pair_count - unit_pair_count), 3 * pair_count + (axis.tile - 1) * unit_pair_count};
    }

    double estimate_check_cycles(const Workload &workload) const override {
        return is_checked_ ? make_check().estimate_cycles(workload) : 0;
    }

protected:
    ConvolutionStages define_convolution(const ConvolutionOperands &operands) const override {
        const Winograd winograd(operands.shape, config.shares_row_segments());
        const Func input =
            get_input_packing().define(operands.tensors,
                                       {[&](const Func &padded) { return winograd.transform_input_rows(padded); },
                                        [&](const Func &rows) { return winograd.transform_input_columns(rows); }},
                                       operands.valid_extents);
        const Reduction gemm = winograd.multiply(input, operands.weights);
        const SeparableTransform output = winograd.transform_output(gemm.sums, operands.bias);
        return {gemm, output.result, config.geometry.columns.is_transformed() ? output.along_rows : Func()};
    }

    WeightStages define_packed_weights(const Func &weights) const override {
        const WeightLayout layout = get_weight_layout();
        const Func segments = define_segments(weights, layout.rows, layout.columns);
        SeparableTransform transform =
            Winograd({config.arithmetic, layout.rows, layout.columns, 0}).transform_weights(segments);
        transform.along_rows.reorder(a, tx).unroll(a);
        return {transform.result, {segments, transform.along_rows}};
    }

private:
    int get_pair_count(const AxisTiling &axis) const {
        return get_winograd_matrices(axis.tile, axis.taps, !is_checked_).pair_count;
    }

    /// The packed buffer holds the transformed weights, the norms and the child's weights, each on a cache line.
    static int64_t align_floats(int64_t count) { return (count + 15) / 16 * 16; }
    int64_t get_check_offset() const { return align_floats(get_weight_layout().get_size()); }
    AccuracyCheckSchedule make_check() const { return {config, get_microkernel(), get_check_offset()}; }

    /// A direct plan for the same block and slice, with the same register tile as far as that is legal.
    std::unique_ptr<TiledKernel> make_fallback() const {
        const BlockGeometry &geometry = config.geometry;
        Plan plan = config.plan;
        plan.algorithm = direct_algorithm.name;
        plan.parameters = Plan().parameters;
        plan.block_rows = geometry.rows.get_output_extent(geometry.tile_rows) / geometry.rows.phases;
        plan.block_columns = geometry.columns.get_output_extent(geometry.tile_columns) / geometry.columns.phases;
        // Dilated tiles interleave, which rounds the block's rows up.
        plan.register_rows = std::gcd(plan.register_rows, plan.block_rows);
        plan.prefetched_tensors = PrefetchedTensors::none;
        plan.prefetches_weights = plan.uses_im2col = false;
        if (config.has_flat_tiles()) {
            plan.epilogue_width = plan.block_columns;
            plan.register_columns = ceil_div(plan.block_columns, ceil_div(plan.block_columns, plan.register_columns));
        }
        const int64_t packed_offset = get_check_offset() + make_check().get_norm_floats();
        Rejection rejection;
        for (const bool skips_input_packing : {false, true})
            for (Plan child = plan; child.register_columns >= 1; --child.register_columns) {
                child.skips_input_packing = skips_input_packing;
                std::unique_ptr<TiledKernel> kernel = make_direct_kernel(config.problem, child, packed_offset);
                if (rejection = kernel->check_legality(); !rejection) return kernel;
            }
        throw std::logic_error("no direct plan covers the block: " + rejection.value_or(""));
    }

    /// Integer transforms are exact.
    bool is_checked_ = !config.layer.is_quantized();
};

}  // namespace

std::unique_ptr<Implementation> make_winograd_kernel(const Problem &problem, const Plan &plan) {
    return std::make_unique<WinogradKernel>(problem, plan);
}

}  // namespace convc
