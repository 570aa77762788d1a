#include "generators/common/outliers.h"

#include "generators/common/conversions.h"
#include "generators/common/variables.h"

namespace convc {

using namespace vars;
using Halide::Expr;
using Halide::Func;

Func define_outlier_test(const Layer &layer, const BlockTensors &tensors, const ImageColumns &columns, const Func &peak,
                         int vector_width) {
    constexpr float outlier_ratio = 1e6F;
    const Halide::RDom sample(0, outlier_sample_vector_count, "sample"), lanes(0, vector_width, "lanes");
    // An additive recurrence with three irrational steps covers the tensor evenly at any sample count.
    const auto get_coordinate = [&](uint32_t step, const Expr &size) {
        const Expr fraction = Halide::cast<uint32_t>(sample) * Expr(step) + Expr(0x80000000U);
        return Halide::cast<int>((Halide::cast<uint64_t>(fraction) * Halide::cast<uint64_t>(size)) >> 32);
    };
    const int channel_step = layer.layout == Layout::nhwc ? vector_width : 1;
    const Coordinates position{get_coordinate(0x8cb92ba7, ceil_div(layer.channels, channel_step)) * channel_step,
                               columns.first + get_coordinate(0xabc98389, columns.count),
                               get_coordinate(0xd1b54a33, tensors.rows.input_size), n};
    const Expr magnitude = get_magnitude_bits(tensors.load_unpadded_input(position, lane));

    // The total is 4 x (small samples) - (nonzero samples).
    Func votes("outlier_votes"), total("outlier_vote_total"), has_outlier("may_have_outlier");
    votes(lane, n) += select(magnitude == 0, 0, magnitude < get_magnitude_bits(peak(n) * (1 / outlier_ratio)), 3, -1);
    total(n) += votes(lanes, n);
    has_outlier(n) = get_magnitude_bits(peak(n)) != 0 && total(n) >= 0;

    total.compute_root().store_in(Halide::MemoryType::Heap).update().atomic().vectorize(lanes.x);
    votes.compute_at(total, n).store_in(Halide::MemoryType::Register).vectorize(lane).update().vectorize(lane);
    return has_outlier;
}

}  // namespace convc
