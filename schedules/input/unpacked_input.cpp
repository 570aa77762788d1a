// No input packing: the microkernel loads from the tensor, with a predicate wherever a load may lie in the padding.
#include "generators/common/block_tensors.h"
#include "generators/common/variables.h"
#include "schedules/input/input_packing.h"
#include "schedules/microkernel/filter_microkernel.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Expr;
using Halide::Func;

/// The sizes of RowPacking describe the part of the tensor that a block reads.
class UnpackedInput : public RowPacking {
public:
    UnpackedInput(const KernelConfig &config, const Microkernel &microkernel)
        : RowPacking(config, microkernel), shifts_last_tile_(can_omit_column_checks(config)) {}

    Rejection check_legality() const override {
        const Plan &plan = config.plan;
        if (config.geometry.is_transformed() || plan.uses_im2col)
            return reject("a tile larger than 1x1 and flat=true need input=staged");
        if (microkernel.get_plane_count() > 1)
            return reject("these lanes read every {}th element, which needs input=staged",
                          microkernel.get_plane_count());
        const bool is_exact_fit = config.arithmetic.is_input_unconverted() && config.layer.layout == Layout::nhwc &&
                                  config.layer.group_channels() % microkernel.panel.channels == 0;
        if (plan.dot > 1 && !is_exact_fit &&
            !(plan.vector_dim == VectorDim::filters && plan.dot == 2 && config.layer.is_quantized()))
            return reject(
                "dot={} with input=in_place needs NHWC operands of the input's type, in multiples of {} channels",
                plan.dot, microkernel.panel.channels);
        if (shifts_last_tile_ && plan.epilogue_width != microkernel.tile_width)
            return reject("input=in_place needs finish={}, the width of the register tile", microkernel.tile_width);
        return {};
    }

    /// A predicate or a conversion on each broadcast is slow. It pays only where a dilated window is too large to pack.
    bool is_recommended(int64_t max_workspace_bytes) const override {
        if (config.plan.vector_dim != VectorDim::filters || shifts_last_tile_) return true;
        const BlockGeometry &geometry = config.geometry;
        const double window_bytes = 4.0 * geometry.rows.get_input_extent(1) * geometry.columns.get_input_extent(1) *
                                    std::max(geometry.slice.channels, config.vector_width);
        return 2 * window_bytes > static_cast<double>(max_workspace_bytes);
    }

    int64_t get_workspace_floats() const override { return 0; }
    double estimate_cycles(const Workload & /*workload*/) const override { return 0; }

    Func define(const BlockTensors &tensors, const InputStages &stages,
                const ValidExtents & /*extents*/) const override {
        Func input =
            tensors.define_input({.rows = config.skips_padding_rows, .columns_and_channels = shifts_last_tile_});
        if (config.plan.vector_dim == VectorDim::pixels)
            input =
                tensors.define_input_rows({.fuses_channels = microkernel.reads_fused_rows(), .applies_border = true});
        const Func tiles = stages.tiles(stages.rows(input));
        Func operands("operands");
        operands(c, sx, sy, x, y, n, b, a) = tiles(c, sx, sy, get_tile_column(tensors, x), y, n, b, a);
        return operands;
    }

    Expr get_tile_column(const BlockTensors &tensors, const Expr &column) const override {
        if (!shifts_last_tile_) return column;
        const int width = microkernel.tile_width;
        return Halide::min(column / width * width, tensors.columns.output_size - tensors.columns.first_output - width) +
               column % width;
    }

private:
    bool shifts_last_tile_;
};

}  // namespace

std::unique_ptr<InputPacking> make_unpacked_input(const KernelConfig &config, const Microkernel &microkernel) {
    return std::make_unique<UnpackedInput>(config, microkernel);
}

}  // namespace convc
