// The Halide generator `conv2d`: convc's direct and Winograd definitions, bound to ordinary Halide buffers.
//
//     conv2d_generator -g conv2d -o . target=host input=1x56x56x64 filters=64 kernel=3 padding=same tile=4
//
// convc's own kernels use the same definitions with the schedules in schedules/. Unlike them, this generator's Winograd
// transforms the weights in every call and has no run-time accuracy check.
#include <Halide.h>
#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>

#include "generators/common/epilogue.h"
#include "generators/common/intrinsics.h"
#include "generators/common/user_weights.h"
#include "generators/direct/direct.h"
#include "generators/winograd/winograd.h"
#include "spec/layer_text.h"
#include "support/error.h"

namespace convc {
namespace {

using namespace vars;
using Halide::TailStrategy;

class Conv2d : public Halide::Generator<Conv2d> {
public:
    // The layer keys of docs/layers.md.
    GeneratorParam<std::string> input_shape{"input", "1x56x56x64"}, filters{"filters", "64"}, kernel{"kernel", "3"},
        stride{"stride", "1"}, dilation{"dilation", "1"}, groups{"groups", "1"}, padding{"padding", "valid"},
        activation{"activation", "none"};
    // The outputs of a Winograd tile along each axis. 1 selects direct convolution.
    GeneratorParam<int> tile{"tile", 1};

    // Halide lists the innermost dimension first.
    Input<Buffer<float, 4>> input{"input_tensor"};  // NHWC: (channel, column, row, image)
    Input<Buffer<float, 4>> weights{"weights"};     // HWIO: (filter, channel of the group, tap column, tap row)
    Input<Buffer<float, 1>> bias{"bias"};           // (filter)
    Output<Buffer<float, 4>> output{"output"};      // NHWC: (filter, column, row, image)

    void generate() {
        if (tile < 1 || tile > 4) throw_input_error("tile={} is outside the range 1 to 4", tile.value());
        layer_ = parse_layer(fmt::format(
            "input={} filters={} kernel={} stride={} dilation={} groups={} padding={} activation={} bias=true",
            input_shape.value(), filters.value(), kernel.value(), stride.value(), dilation.value(), groups.value(),
            padding.value(), activation.value()));
        if (layer_ != bind_dynamic_dims(layer_))
            throw_input_error("input={} has a dynamic size, but conv2d needs a static shape", input_shape.value());
        const ReductionShape shape{
            {layer_}, make_tiling(layer_.rows), make_tiling(layer_.columns), layer_.group_channels()};

        padded_(c, u, y, n) = Halide::BoundaryConditions::constant_exterior(input, 0.0F)(
            c, u - layer_.geometry(layer_.columns).pad_before, y - layer_.geometry(layer_.rows).pad_before, n);
        // The definitions index a filter by k within its group g.
        Func grouped_bias("grouped_bias");
        grouped_bias(k, g) = bias(g * layer_.group_filters() + k);
        const Func convolved = tile == 1 ? define_direct(shape, grouped_bias) : define_winograd(shape, grouped_bias);

        const Expr group = layer_.groups == 1 ? Expr(0) : k / layer_.group_filters();
        const Expr filter = layer_.groups == 1 ? Expr(k) : k % layer_.group_filters();
        output(k, x, y, n) = apply_epilogue(shape.arithmetic, convolved(filter, group, x, y, n), Expr());
    }

    void schedule() {
        // The definitions protect their order of operations from the simplifier with barriers, which are opaque calls.
        get_pipeline().add_custom_lowering_pass(new BarrierRemoval);

        const Extents extents = layer_.extents(Tensor::output);
        set_dense_shape(input, {layer_.channels, layer_.columns.input, layer_.rows.input, layer_.batch});
        set_dense_shape(weights, {layer_.filters, layer_.group_channels(), layer_.columns.kernel, layer_.rows.kernel});
        set_dense_shape(bias, {layer_.filters});
        set_dense_shape(output, {extents.channels, extents.width, extents.height, extents.batch});
        if (using_autoscheduler()) return;

        // Each parallel task computes one row of tiles, so that its intermediate results stay in cache.
        const AxisTiling rows = make_tiling(layer_.rows), columns = make_tiling(layer_.columns);
        const int vector_width = natural_vector_size<float>();
        const Var tile_row("tile_row"), column("column");
        output.split(y, tile_row, y, rows.get_output_extent(1), TailStrategy::GuardWithIf)
            .parallel(tile_row)
            .vectorize(k, vector_width, TailStrategy::GuardWithIf);
        // A padded copy keeps the boundary condition out of the inner loops.
        padded_.compute_at(output, tile_row).vectorize(c, vector_width);

        // A register tile of 2 vectors by 4 columns reuses each weight 4 times and each input twice. A group with one
        // filter, as in a depthwise layer, cannot fill a vector, so the groups do.
        const bool vectorizes_groups = layer_.group_filters() == 1;
        const Var &channel = vectorizes_groups ? g : k;
        const int lane_count = std::min(2 * vector_width, vectorizes_groups ? layer_.groups : layer_.group_filters());
        reduction_.sums.compute_at(output, tile_row)
            .split(channel, channel, lane, lane_count, TailStrategy::ShiftInwards)
            .split(x, x, column, std::min(4, columns.count_tiles(extents.width)), TailStrategy::ShiftInwards)
            .reorder(lane, column, x, k, g)
            .vectorize(lane)
            .unroll(column);
        const RDom &r = reduction_.domains.front();
        reduction_.accumulators.compute_at(reduction_.sums, x).vectorize(channel).unroll(x);
        reduction_.accumulators.update().reorder(channel, x, r.x, r.y, r.z, r.w).vectorize(channel).unroll(x);
        if (tile == 1) return;

        // A transform selects a matrix row by `index`. Unrolling that loop resolves the selection at compile time.
        const auto schedule_transform = [&](Func transform, const LoopLevel &level, const Var &vectorized,
                                            const Var &index, int extent) {
            transform.compute_at(level)
                .vectorize(vectorized, vector_width, TailStrategy::GuardWithIf)
                .bound(index, 0, extent)
                .unroll(index);
        };
        const LoopLevel task(output, tile_row);
        schedule_transform(weight_transform_.along_rows, LoopLevel::root(), channel, a, rows.get_point_count());
        schedule_transform(transformed_weights_, LoopLevel::root(), channel, b, columns.get_point_count());
        transformed_weights_.reorder_storage(k, g, c);  // The register tile loads vectors along k or g.
        schedule_transform(input_transform_.along_rows, task, c, a, rows.get_point_count());
        schedule_transform(input_transform_.result, task, c, b, columns.get_point_count());
        schedule_transform(output_transform_.along_rows, task, channel, oy, rows.tile);
        schedule_transform(output_transform_.result, task, channel, ox, columns.tile);
    }

private:
    /// Returns convolved(k, g, x, y, n), which includes the bias.
    Func define_direct(const ReductionShape &shape, const Func &grouped_bias) {
        Func grouped_weights("grouped_weights"), convolved("convolved");
        grouped_weights(c, k, g, tx, ty, px, py) = weights(g * layer_.group_filters() + k, c, tx, ty);
        reduction_ = define_direct_convolution(shape, define_windows(padded_, shape.rows, shape.columns),
                                               grouped_weights, grouped_bias);
        // There is one partial sum p, and one phase (b, a).
        convolved(k, g, x, y, n) = reduction_.sums(0, k, g, x, y, n, 0, 0);
        return convolved;
    }

    /// Returns the same values as define_direct, up to rounding.
    Func define_winograd(const ReductionShape &shape, const Func &grouped_bias) {
        const Winograd winograd(shape);
        Func grouped_weights("grouped_weights"), convolved("convolved");
        grouped_weights(c, k, g, tx, ty) =
            Halide::BoundaryConditions::constant_exterior(weights, 0.0F)(g * layer_.group_filters() + k, c, tx, ty);
        weight_transform_ = winograd.transform_weights(define_segments(grouped_weights, shape.rows, shape.columns));
        transformed_weights_(c, k, g, sx, sy, b, a) =
            cast<float>(weight_transform_.result(k, g, c, b, a, sx, sy, 0, 0));

        input_transform_.along_rows = winograd.transform_input_rows(padded_);
        input_transform_.result = winograd.transform_input_columns(input_transform_.along_rows);
        reduction_ = winograd.multiply(input_transform_.result, transformed_weights_);
        output_transform_ = winograd.transform_output(reduction_.sums, grouped_bias);

        const auto [tile_x, index_x] = locate_output(shape.columns, x);
        const auto [tile_y, index_y] = locate_output(shape.rows, y);
        convolved(k, g, x, y, n) = output_transform_.result(0, k, g, tile_x, index_x, tile_y, index_y, n);
        return convolved;
    }

    /// F(tile, 2) or F(tile, 3), applied to segments of the kernel. F(1, 1) leaves the axis untransformed.
    AxisTiling make_tiling(const Axis &axis) const {
        const int taps = std::min(3, ceil_div(axis.kernel, axis.stride));
        return tile == 1 || taps == 1 ? AxisTiling(axis, false) : AxisTiling(axis, false, tile, taps);
    }

    /// The inverse of AxisTiling::get_output_index: the tile that contains an output, and the index within that tile.
    static std::pair<Expr, Expr> locate_output(const AxisTiling &axis, const Expr &index) {
        const int step = axis.output_step;
        return {index / (step * axis.tile) * step + index % step, index / step % axis.tile};
    }

    /// Makes the extents and strides compile-time constants, and sets the estimates that autoschedulers need.
    static void set_dense_shape(auto &buffer, std::initializer_list<int> extents) {
        Expr element_stride = 1;
        for (int dimension = 0; const int extent : extents) {
            buffer.dim(dimension++).set_bounds(0, extent).set_stride(element_stride).set_estimate(0, extent);
            element_stride *= extent;
        }
    }

    Layer layer_;
    Func padded_{"padded"}, transformed_weights_{"transformed_weights"};
    Reduction reduction_;
    SeparableTransform weight_transform_, input_transform_, output_transform_;
};

}  // namespace
}  // namespace convc

HALIDE_REGISTER_GENERATOR(convc::Conv2d, conv2d)
