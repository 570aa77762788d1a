#include "schedules/paired/paired_parts.h"

#include "generators/common/block_tensors.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Func;
using Halide::MemoryType;
using Halide::TailStrategy;

const CostConstant paired_step_factor("paired_step_factor"), paired_input_factor("paired_input_factor"),
    paired_pixel_cycles("paired_pixel_cycles");

}  // namespace

double PairedMicrokernel::estimate_step_cycles(const Workload &workload, const InstructionMix &step) const {
    const double operation_count = 2.0 * get_accumulator_count() / paired_role_count;
    const InstructionMix paired_step{operation_count, operation_count, step.loads, 0, step.scalar / paired_role_count};
    return FilterMicrokernel::estimate_step_cycles(workload, paired_step) * workload[paired_step_factor];
}

Func &ScaledPixelPacking::compute_for_pixels(Func &func) const {
    return func.compute_root()
        .store_in(MemoryType::Heap)
        .bound(x, 0, round_up(config.geometry.tile_columns, config.vector_width))
        .bound(y, 0, config.geometry.tile_rows)
        .bound(n, 0, config.geometry.images);
}

PairedPixels ScaledPixelPacking::define_pixels(const BlockTensors &tensors) const {
    const BlockGeometry &geometry = config.geometry;
    const int width = config.vector_width;
    Func input("input_roles");
    input(c, value_index, x, y, n) = tensors.load_input(
        {value_index * get_step_count() + c, x * geometry.columns.stride, y * geometry.rows.stride, n},
        c < get_step_count());
    PairedPixels pixels = define_paired_pixels(input, config.layer.channels, width);

    // The lanes of a whole vector of pixels are summed at once, which takes three instructions for each pixel.
    const Halide::Var pixel("pixel");
    const Halide::RVar lanes = pixels.moments.rvars()[0];
    compute_for_pixels(pixels.moments).bound(value_index, 0, 2).vectorize(x, width);
    pixels.moments.update()
        .split(x, x, pixel, width, TailStrategy::RoundUp)
        .reorder(lanes, pixel, value_index, x)
        .atomic()
        .vectorize(lanes)
        .vectorize(pixel);
    Func lane_moments = pixels.lane_moments.in();
    lane_moments.compute_at(pixels.moments, x)
        .store_in(MemoryType::Heap)
        .reorder(lane, value_index, x)
        .vectorize(lane)
        .unroll(value_index);
    pixels.lane_moments.compute_at(lane_moments, x).store_in(MemoryType::Register).vectorize(lane).unroll(value_index);
    pixels.lane_moments.update()
        .reorder(lane, value_index, pixels.lane_moments.rvars()[0])
        .vectorize(lane)
        .unroll(value_index);
    compute_for_pixels(pixels.scales)
        .bound(value_index, 0, 3)
        .reorder(value_index, x)
        .unroll(value_index)
        .vectorize(x, width);

    const int vector_count = ceil_div(get_step_count(), width);
    pixels.scaled.compute_root()
        .store_in(MemoryType::Heap)
        .bound(c, 0, vector_count * width)
        .bound(value_index, 0, paired_role_count)
        .bound(x, 0, geometry.tile_columns)
        .bound(y, 0, geometry.tile_rows)
        .bound(n, 0, geometry.images)
        .bound_storage(c, (vector_count | 1) * width)
        .split(c, c, lane, width, TailStrategy::RoundUp)
        .reorder(lane, value_index, c)
        .vectorize(lane)
        .unroll(value_index);
    return pixels;
}

double ScaledPixelPacking::estimate_cycles(const Workload &workload) const {
    // Counted in generators/paired/paired.cpp, for one vector of each role in both passes.
    const InstructionMix instructions{8, 2, 2 * paired_role_count * workload.get_unaligned_factor(), paired_role_count,
                                      6};
    const double cycles_per_pixel =
        ceil_div(get_step_count(), config.vector_width) * workload.count_cycles(instructions);
    return workload.call_count * config.geometry.get_tile_count() *
           (workload[paired_pixel_cycles] + workload[paired_input_factor] * cycles_per_pixel);
}

}  // namespace convc
