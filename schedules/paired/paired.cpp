#include "schedules/paired/paired.h"

#include "generators/common/outliers.h"
#include "schedules/common/tiled_kernel.h"
#include "schedules/common/tiled_stages.h"
#include "schedules/paired/paired_parts.h"
#include "spec/buffer.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Expr;
using Halide::Func;

/// Cycles for each vector of weights in a call.
const CostConstant paired_check_cycles("paired_check_cycles");

class PairedKernel : public TiledKernel {
public:
    PairedKernel(const Problem &problem, const Plan &plan) : TiledKernel(paired_algorithm, problem, plan) {
        auto microkernel = std::make_unique<PairedMicrokernel>(config);
        auto packing = std::make_unique<ScaledPixelPacking>(config, *microkernel);
        packing_ = packing.get();
        assemble_parts(std::move(microkernel), std::move(packing));
    }

    Rejection check_legality() const override {
        if (config.plan.skips_input_packing || config.plan.uses_im2col)
            return reject("paired=true needs input=staged and flat=false");
        if (Rejection rejection = TiledKernel::check_legality()) return rejection;
        if (config.geometry.get_tile_count() > max_paired_pixels)
            return reject("the block has {} pixels, above the limit of {} for paired=true",
                          config.geometry.get_tile_count(), max_paired_pixels);
        return {};
    }

    /// A block that spans two images takes the fallback.
    bool is_recommended() const override {
        const Layer &user_layer = config.problem.layer;
        return TiledKernel::is_recommended() &&
               (config.layer.batch == user_layer.batch ||
                user_layer.rows.input * user_layer.columns.input % config.geometry.tile_columns == 0);
    }

    /// The two corrections and the two scales.
    double count_output_operations() const override { return 4; }

    double estimate_check_cycles(const Workload &workload) const override {
        return workload.call_count * config.plan.slice / config.vector_width * config.layer.channels *
               workload[paired_check_cycles];
    }

protected:
    int get_extra_value_count() const override { return paired_filter_value_count; }

    ConvolutionStages define_convolution(const ConvolutionOperands &operands) const override {
        const BlockGeometry &geometry = config.geometry;
        Func weights("paired_weights"), filter_values("paired_filter_values");
        weights(c, k) = operands.weights(c, k, 0, 0, 0, 0, 0);
        filter_values(k, value_index) = operands.extra_values(k, 0, value_index);

        const PairedPixels pixels = packing_->define_pixels(operands.tensors);
        PairedCheck check = define_paired_check(
            {geometry.tile_columns, geometry.tile_rows, geometry.slice.filters, config.layer.channels}, pixels, weights,
            filter_values);
        schedule_check(check);
        Func uses_fallback("uses_plain_products");
        uses_fallback() = is_inaccurate(operands.tensors, check);
        uses_fallback.compute_root();

        PairedProducts products = define_paired_products(config.layer.channels, pixels, weights, filter_values,
                                                         operands.bias, !uses_fallback());
        packing_->compute_for_pixels(products.pixel_corrections).vectorize(x, config.vector_width);
        return {products.reduction, define_untransformed_outputs(products.reduction.sums), Func(),
                store_fallback_flag(uses_fallback())};
    }

    WeightStages define_packed_weights(const Func &user_weights) const override {
        const PairedWeights paired = define_paired_weights(user_weights, config.layer.channels);
        Func weights("paired_weights"), values("paired_filter_values");
        weights(k, g, c, b, a, sx, sy, px, py) = paired.scaled(k, c);
        values(k, g, value_index) = paired.filter_values(k, value_index);
        const auto schedule = [paired](const Halide::LoopLevel &panel, const Func &packed_values) {
            Func moments = paired.moments;
            moments.clone_in(paired.filter_values).compute_at(packed_values, k);
            moments.compute_at(panel);
        };
        return {weights, {}, values, schedule};
    }

private:
    /// The error bound is per image, so a block that spans two images of a flattened batch takes the fallback.
    Expr is_inaccurate(const BlockTensors &tensors, const PairedCheck &check) const {
        const Layer &user_layer = config.problem.layer;
        ImageColumns image{0, tensors.columns.input_size};
        Expr spans_images = Halide::cast<bool>(0);
        if (config.layer.batch != user_layer.batch) {
            const int pixel_count = user_layer.rows.input * user_layer.columns.input;
            const Expr first_pixel = tensors.columns.first_output;
            image = {first_pixel / pixel_count * pixel_count, pixel_count};
            spans_images =
                first_pixel % pixel_count + tensors.columns.count_valid_outputs(config.geometry.tile_columns) >
                pixel_count;
        }
        const Func has_outlier = define_outlier_test(config.layer, tensors, image, check.peak, config.vector_width);
        return spans_images ||
               is_true_for_any_image(config.geometry, tensors,
                                     !(check.is_sufficient[0](n) || check.is_sufficient[1](n)) || has_outlier(n));
    }

    void schedule_check(PairedCheck &check) const {
        const int width = config.vector_width;
        check.largest_pixel.compute_root().store_in(Halide::MemoryType::Heap);
        for (Func &overlap : check.overlaps) {
            overlap.compute_root()
                .store_in(Halide::MemoryType::Heap)
                .bound(k, 0, config.geometry.slice.filters)
                .vectorize(k, width);
            overlap.update()
                .split(k, k, lane, get_microkernel().panel.filters, Halide::TailStrategy::RoundUp)
                .reorder(lane, overlap.rvars()[0], k)
                .vectorize(lane);
        }
        for (Func &is_sufficient : check.is_sufficient)
            is_sufficient.compute_root()
                .store_in(Halide::MemoryType::Heap)
                .update()
                .atomic()
                .vectorize(is_sufficient.rvars()[0], width);
    }

    const ScaledPixelPacking *packing_;
};

std::vector<Plan> enumerate_variants(const Problem &problem) {
    if (problem.cpu.fadd_port_count == 0) return {};
    return {{.algorithm = std::string(paired_algorithm.name)}};
}

Rejection check_variant(const Layer &layer, const Plan &plan) {
    if (layer.accuracy == Accuracy::direct || is_integer(layer.output_type) || layer.is_quantized())
        return reject("accuracy=direct, integer outputs and weight_type=i8 exclude paired=true");
    if (layer.rows.kernel > 1 || layer.columns.kernel > 1 || layer.groups > 1 || layer.transposed ||
        layer.layout != Layout::nhwc)
        return reject("paired=true needs kernel=1, groups=1, transposed=false and layout=nhwc");
    if (plan.vector_dim != VectorDim::filters || plan.reduction_split > 1 || plan.dot > 1)
        return reject("paired=true needs lanes=filters, depth=1 and dot=1");
    return {};
}

std::unique_ptr<Implementation> instantiate(const Problem &problem, const Plan &plan) {
    return std::make_unique<PairedKernel>(problem, plan);
}

}  // namespace

const Algorithm paired_algorithm{"paired", "direct", {}, enumerate_variants, check_variant, instantiate};

}  // namespace convc
