#include "schedules/direct/direct.h"

#include "generators/direct/direct.h"
#include "schedules/common/tiled_stages.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Expr;
using Halide::Func;

/// False if every tap of every output row is in the padding, which a stride or a dilation makes possible.
bool reads_any_input_row(const Layer &layer, const AxisTiling &tiling) {
    if (layer.rows.input == dynamic_size) return true;
    const AxisGeometry rows = layer.geometry(layer.rows);
    const int halo = (tiling.kernel - 1) * tiling.dilation;
    const auto get_window_start = [&](int64_t output) {
        return layer.transposed ? (output + rows.pad_before) / tiling.phases - halo
                                : output * tiling.stride - rows.pad_before;
    };
    for (int tap = 0; tap < tiling.kernel; ++tap) {
        const int64_t first = get_window_start(0) + tap * tiling.dilation;
        const int64_t last = get_window_start(rows.output - 1) + tap * tiling.dilation;
        const int64_t first_nonnegative = first >= 0 ? first : (first % tiling.stride + tiling.stride) % tiling.stride;
        if (first_nonnegative <= last && first_nonnegative < layer.rows.input) return true;
    }
    return false;
}

bool should_skip_padding_rows(const KernelConfig &config) {
    const Layer &layer = config.layer;
    const Plan &plan = config.plan;
    const AxisGeometry rows = layer.geometry(layer.rows);
    if (layer.border != Border::zero || (!layer.transposed && rows.pad_before == 0 && rows.pad_after == 0))
        return false;
    // If the operands are a stage of their own, Halide infers wrong bounds for the packed rows from the predicate.
    if (config.isa.multiplies_by_lane && plan.vector_dim == VectorDim::filters) return false;
    // Halide would remove the whole reduction, and with it the loops that passes are asked to find.
    if (!reads_any_input_row(layer, config.geometry.rows)) return false;
    // With dot=4, the padding holds the zero point, which the compensation expects to be multiplied.
    return plan.dot < 4 && !plan.uses_im2col && plan.register_rows == 1 &&
           !(plan.unrolls_window && plan.vector_dim == VectorDim::pixels);
}

class DirectKernel : public TiledKernel {
public:
    DirectKernel(const Problem &problem, const Plan &plan, int64_t packed_offset)
        : TiledKernel(direct_algorithm, problem, plan) {
        config.skips_padding_rows = should_skip_padding_rows(config);
        config.packed_offset = packed_offset;
        assemble_parts();
    }

protected:
    ConvolutionStages define_convolution(const ConvolutionOperands &operands) const override {
        const ReductionShape &shape = operands.shape;
        // Packing has dimensions for the points and segments of a transform. Here their extent is 1.
        const auto pass_rows = [](const Func &input) {
            Func rows("input_rows");
            rows(c, u, a, sy, y, n) = input(c, u, y, n);
            return rows;
        };
        const auto gather_windows = [&](const Func &rows) {
            Func input("input"), tiles("input_tiles");
            input(c, u, y, n) = rows(c, u, 0, 0, y, n);
            tiles(c, sx, sy, x, y, n, b, a) = define_windows(input, shape.rows, shape.columns)(c, sx, sy, x, y, n);
            return tiles;
        };
        Func windows("packed_windows");
        windows(c, tx, ty, x, y, n) = get_input_packing().define(operands.tensors, {pass_rows, gather_windows},
                                                                 operands.valid_extents)(c, tx, ty, x, y, n, 0, 0);

        RowPredicate has_row;
        if (config.skips_padding_rows) has_row = [&](const Expr &row) { return operands.tensors.rows.has_input(row); };
        const Reduction reduction = define_direct_convolution(shape, windows, operands.weights, operands.bias, has_row);
        return {reduction, define_untransformed_outputs(reduction.sums)};
    }
};

}  // namespace

std::unique_ptr<TiledKernel> make_direct_kernel(const Problem &problem, const Plan &plan, int64_t packed_offset) {
    return std::make_unique<DirectKernel>(problem, plan, packed_offset);
}

const Algorithm direct_algorithm{
    .name = "direct",
    .keyword = "direct",
    .parameter_keys = {},
    .enumerate_variants =
        [](const Problem &problem) { return enumerate_microkernel_variants(direct_algorithm, problem); },
    .check_variant = [](const Layer &, const Plan &) { return Rejection(); },
    .instantiate = [](const Problem &problem, const Plan &plan) -> std::unique_ptr<Implementation> {
        return make_direct_kernel(problem, plan, 0);
    }};

}  // namespace convc
