// The microkernels that are vectorized along a row, for image filters, few channels and NCHW. Operands are unaligned
// vectors and weights are broadcast. An unrolled window extends down the rows, where outputs share whole vectors.
#include "generators/common/variables.h"
#include "schedules/common/pipeline.h"
#include "schedules/microkernel/microkernel.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Expr;

/// The instructions of a vector's mask; for each lane if the ISA has no masked loads; and for each gathered lane.
const CostConstant mask_instructions("mask_instructions"), emulated_mask_instructions("emulated_mask_instructions"),
    gather_instructions("gather_instructions");

class PixelMicrokernel : public Microkernel {
public:
    explicit PixelMicrokernel(const KernelConfig &config)
        : Microkernel(config, {1, config.plan.register_filters, 1},
                      config.plan.register_columns * config.vector_width) {}

    Rejection check_legality() const override {
        if (config.plan.dot > 1) return reject("dot={} needs lanes=filters or lanes=channels", config.plan.dot);
        if (config.layer.layout == Layout::nhwc && !reads_fused_rows())
            return reject("lanes=pixels needs an input_pitch with no padding between pixels");
        return Microkernel::check_legality();
    }

    bool reads_fused_rows() const override { return has_contiguous_rows(config.layer, Tensor::input); }

    int get_plane_count() const override {
        const int64_t count =
            int64_t{config.geometry.columns.stride} * (reads_fused_rows() ? config.layer.channels : 1);
        return static_cast<int>(std::min<int64_t>(count, max_extent));
    }

    int get_epilogue_filter_count() const override {
        const bool interleaves_filters = config.layer.layout == Layout::nhwc && config.layer.filters > 1;
        return interleaves_filters ? config.layer.filters : Microkernel::get_epilogue_filter_count();
    }

    /// Where a multiply takes no operand from memory, LLVM loads several ahead.
    int count_registers() const override {
        return Microkernel::count_registers() + (config.isa.multiplies_by_lane ? 5 : 0);
    }

    std::pair<int, int> get_slice_range() const override {
        const Layer &layer = config.layer;
        if (layer.layout == Layout::nhwc) return {layer.filters, layer.filters};
        if (layer.group_filters() == panel.filters) return {panel.filters, layer.filters};
        return Microkernel::get_slice_range();
    }

    Loops vectorize_stage(Halide::Stage stage) const override {
        stage.split(x, x, lane, config.vector_width, Halide::TailStrategy::RoundUp).vectorize(lane);
        return {p, lane};
    }

    void order_storage(Halide::Func &func) const override { func.reorder_storage(x, k, g); }

protected:
    bool unrolls_rows() const override { return true; }

    InstructionMix count_step_instructions(const Workload &workload, double operand_count) const override {
        return {.multiplies = 1.0 * get_accumulator_count(),
                .loads = operand_count * workload[vector_operand_factor] * workload.get_unaligned_factor() +
                         count_weight_loads()};
    }

    /// At the boundary a vector needs a mask, and a border other than zero needs a gather.
    double count_predicate_instructions(const Workload &workload) const override {
        const int width = config.vector_width;
        const double mask =
            workload[mask_instructions] + (config.isa.masked_loads ? 0 : workload[emulated_mask_instructions] * width);
        if (config.layer.border == Border::zero)
            return get_boundary_tile_fraction(workload, workload.output.rows > 1) * mask;
        return get_boundary_tile_fraction(workload, false) *
               (mask + workload[gather_instructions] * width / config.plan.register_columns);
    }

    virtual int count_weight_loads() const { return config.plan.register_filters; }
};

/// For depthwise layers of stride 1 on interleaved channels. x counts the elements of a row, and each lane has the
/// weights of its own channel, so that neither the input nor the output is shuffled. In effect the layer has one
/// channel, and its column taps are one pixel of elements apart.
class InterleavedPixelMicrokernel : public PixelMicrokernel {
public:
    using PixelMicrokernel::PixelMicrokernel;

    AxisTiling get_reduction_columns() const override {
        AxisTiling columns = config.geometry.columns;
        columns.dilation *= get_elements_per_pixel();
        return columns;
    }
    int get_elements_per_pixel() const override { return std::min(config.layer.channels, max_interleaved_vectors + 1); }
    int get_plane_count() const override { return 1; }
    /// Depthwise, so each group has one filter.
    int get_epilogue_filter_count() const override { return 1; }

    /// The packed groups repeat until the same channels are in the same lanes again.
    int get_packed_group_count() const override { return std::lcm(config.layer.channels, config.vector_width); }
    int get_interleaved_group_count() const override { return config.vector_width; }
    Expr get_user_group(const Expr &packed_group) const override { return packed_group % config.layer.groups; }

    /// In this form the simplifier sees whole vectors.
    Expr get_weight_group() const override {
        const int width = config.vector_width;
        return x / width % (get_packed_group_count() / width) * width + x % width;
    }

protected:
    int count_weight_loads() const override { return config.plan.register_columns; }
};

}  // namespace

std::unique_ptr<Microkernel> make_pixel_microkernel(const KernelConfig &config) {
    const Layer &layer = config.layer;
    const AxisTiling &columns = config.geometry.columns;
    if (has_contiguous_rows(layer, Tensor::input) && layer.groups > 1 && layer.groups == layer.channels &&
        layer.groups == layer.filters && columns.stride == 1 && columns.phases == 1)
        return std::make_unique<InterleavedPixelMicrokernel>(config);
    return std::make_unique<PixelMicrokernel>(config);
}

}  // namespace convc
