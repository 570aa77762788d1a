// The schedule parameters of a tiled kernel as a search space: its variants, seed plans and neighbours.
#include <array>
#include <ranges>

#include "schedules/common/tiled_kernel.h"

namespace convc {
namespace {

/// The multiples of `unit` that divide `count` into nearly equal parts: about four for each doubling.
std::vector<int> enumerate_part_sizes(int count, int unit) {
    std::vector<int> sizes;
    const int unit_count = ceil_div(count, unit);
    for (int parts = 1; parts <= unit_count; parts = std::max(parts + 1, parts + parts / 5))
        sizes.push_back(ceil_div(unit_count, parts) * unit);
    for (int small = std::min(unit_count, 6); small >= 1; --small) sizes.push_back(small * unit);
    std::ranges::sort(sizes);
    sizes.erase(std::unique(sizes.begin(), sizes.end()), sizes.end());
    return sizes;
}

/// Rounds the block, the slice and the epilogue width to what the register tile needs.
Plan round_plan(const TiledKernel &kernel) {
    const KernelConfig &config = kernel.get_config();
    const Microkernel &microkernel = kernel.get_microkernel();
    const BlockGeometry &geometry = config.geometry;
    const TileCounts output = config.count_output_tiles(), min_block = kernel.get_min_block_extents();
    Plan plan = config.plan;
    const auto [slice_unit, max_slice] = microkernel.get_slice_range();
    plan.slice = round_up(std::min(plan.slice, max_slice), slice_unit);

    const auto round_extent = [](int requested, int total, int unit, const AxisTiling &tiling, const Axis &axis) {
        if (requested >= total && axis.input != dynamic_size) return round_up(total, unit);
        return round_up(std::min(requested, total), std::lcm(unit, tiling.output_step));
    };
    const auto round_columns = [&](int unit) {
        return round_extent(std::max(plan.block_columns, min_block.columns), output.columns, unit, geometry.columns,
                            config.layer.columns);
    };
    plan.block_rows = round_extent(std::max(plan.block_rows, min_block.rows), output.rows, plan.register_rows,
                                   geometry.rows, config.layer.rows);
    plan.block_images = plan.block_rows >= output.rows ? std::min(plan.block_images, output.images) : 1;
    if (config.has_flat_tiles()) {
        plan.block_columns = round_columns(1);
        const int64_t tile_count =
            std::min<int64_t>(int64_t{plan.block_images} * plan.block_rows * plan.block_columns, 1 << 12);
        plan.register_columns = static_cast<int>(std::min<int64_t>(plan.register_columns, tile_count));
        plan.epilogue_width =
            static_cast<int>(std::clamp<int64_t>(plan.epilogue_width, plan.register_columns, tile_count));
        while (tile_count % plan.epilogue_width != 0) ++plan.epilogue_width;
        return plan;
    }
    const bool reduces_lanes = plan.vector_dim == VectorDim::channels;
    const bool stores_register_tile = config.get_point_count() == 1 && !reduces_lanes;
    plan.epilogue_width = round_up(
        std::max(stores_register_tile ? 1 : std::min(plan.epilogue_width, output.columns), microkernel.tile_width),
        reduces_lanes ? config.vector_width : microkernel.tile_width);
    plan.block_columns = round_columns(plan.epilogue_width);
    return plan;
}

/// The nearest plan whose parameters are consistent.
Plan legalize_plan(const TiledKernel &kernel, const Plan &requested) {
    Plan plan = round_plan(*kernel.instantiate_plan(requested));
    plan.prefetches_weights = plan.prefetches_weights && kernel.instantiate_plan(plan)->can_prefetch_weights();
    return plan;
}

int get_max_register_columns(const TiledKernel &kernel, Plan plan) {
    const int register_count = kernel.get_config().isa.registers;
    plan.register_columns = register_count / (plan.register_rows * plan.register_filters);
    while (plan.register_columns > 1 &&
           kernel.instantiate_plan(plan)->get_microkernel().count_registers() > register_count)
        --plan.register_columns;
    return std::max(1, plan.register_columns);
}

/// For each count of filters, the largest register tile in a typical block and in the smallest block.
std::vector<Plan> enumerate_register_tiles(const TiledKernel &kernel) {
    const KernelConfig &config = kernel.get_config();
    const TileCounts output = config.count_output_tiles();
    Plan seed = config.plan;
    const bool is_along_row = seed.vector_dim == VectorDim::pixels;
    seed.block_columns = is_along_row ? 256 : 32;
    seed.block_rows = std::max(1, (seed.uses_im2col ? 64 : 24) / std::min(seed.block_columns, output.columns));
    seed.slice = 256;
    // Neighbouring groups share the cache lines of both tensors, so one pass takes them all.
    if (seed.vector_dim == VectorDim::groups) seed.inner_loop = InnerLoop::filters;
    seed.epilogue_width = config.has_flat_tiles() ? 32 : 1;
    const int column_count =
        config.has_flat_tiles() ? 32 : ceil_div(output.columns, is_along_row ? config.vector_width : 1);

    std::vector<Plan> plans;
    for (int filters = kernel.get_microkernel().get_max_register_filters(); filters >= 1; --filters)
        for (const bool unrolls_window : {false, true})
            for (const bool skips_input_packing : {false, true}) {
                if ((unrolls_window && seed.vector_dim == VectorDim::filters) ||
                    (skips_input_packing && config.geometry.is_transformed()))
                    continue;
                Plan plan = seed;
                plan.register_filters = filters;
                plan.register_rows = unrolls_window && is_along_row ? std::min(4, output.rows) : 1;
                plan.unrolls_window = unrolls_window;
                plan.skips_input_packing = skips_input_packing;
                plan.register_columns =
                    ceil_div(column_count, ceil_div(column_count, get_max_register_columns(kernel, plan)));
                plans.push_back(legalize_plan(kernel, plan));
                plan.block_rows = 1;
                plan.block_columns = plan.epilogue_width = plan.register_columns;
                plans.push_back(legalize_plan(kernel, plan));
            }
    return plans;
}

}  // namespace

std::vector<Plan> enumerate_microkernel_variants(const Algorithm &algorithm, const Problem &problem) {
    const Layer &layer = problem.layer;
    const std::string name(algorithm.name);
    std::vector<Plan> plans;
    for (const VectorDim dim : {VectorDim::filters, VectorDim::groups, VectorDim::pixels, VectorDim::channels})
        if (dim != VectorDim::groups || layer.groups > 1) plans.push_back({.algorithm = name, .vector_dim = dim});
    // Splitting the reduction fills lanes that the filters alone would leave empty.
    for (int split = 2; split <= 4 && split < problem.isa.vector_width; split *= 2)
        if (layer.group_filters() % (2 * problem.isa.vector_width / split) != 0)
            plans.push_back({.algorithm = name, .reduction_split = split});
    if (layer.weight_type == ElementType::f32) return plans;
    for (Plan plan : std::vector(plans))
        for (const int dot : {2, 4}) {
            plan.dot = dot;
            plans.push_back(plan);
        }
    return plans;
}

std::vector<Plan> TiledKernel::enumerate_seeds() const {
    std::vector<Plan> plans = enumerate_register_tiles(*this);
    // Only a narrow output leaves much of its last register tile empty.
    if (config.plan.vector_dim == VectorDim::filters && !config.has_flat_tiles() &&
        config.count_output_tiles().columns < config.isa.registers * 2) {
        Plan im2col = config.plan;
        im2col.uses_im2col = true;
        plans.append_range(enumerate_register_tiles(*instantiate_plan(im2col)));
    }
    Plan smallest = config.plan;
    smallest.slice = 1;
    plans.push_back(legalize_plan(*this, smallest));
    return plans;
}

std::vector<Plan> TiledKernel::enumerate_neighbors() const {
    const Plan &plan = config.plan;
    std::vector<Plan> plans;
    const auto vary = [&](auto Plan::*parameter, const auto &values, bool refits_registers = false) {
        for (const auto value : values) {
            Plan next = plan;
            next.*parameter = value;
            if (refits_registers)
                next.register_columns = std::min(next.register_columns, get_max_register_columns(*this, next));
            next = legalize_plan(*this, next);
            if (next != plan && !std::ranges::contains(plans, next)) plans.push_back(next);
        }
    };
    const auto count_up_to = [](int max) { return std::views::iota(1, max + 1); };
    const bool is_flat = config.has_flat_tiles();
    const TileCounts output = config.count_output_tiles();
    const auto [slice_unit, max_slice] = microkernel_->get_slice_range();
    vary(&Plan::register_columns, count_up_to(get_max_register_columns(*this, plan)));
    vary(&Plan::register_filters, count_up_to(microkernel_->get_max_register_filters()), true);
    if (!is_flat)
        vary(&Plan::register_rows, count_up_to(std::min(output.rows, plan.vector_dim == VectorDim::pixels ? 12 : 4)),
             true);
    vary(&Plan::block_columns, enumerate_part_sizes(output.columns, is_flat ? 1 : plan.epilogue_width));
    vary(&Plan::block_rows, enumerate_part_sizes(output.rows, plan.register_rows));
    vary(&Plan::block_images, enumerate_part_sizes(output.images, 1));
    vary(&Plan::slice, enumerate_part_sizes(max_slice, slice_unit));
    vary(&Plan::epilogue_width, enumerate_part_sizes(std::min(config.get_block_extents().columns, 256),
                                                     is_flat ? 1 : microkernel_->tile_width));
    vary(&Plan::prefetched_tensors,
         std::array{PrefetchedTensors::none, PrefetchedTensors::input, PrefetchedTensors::all});
    if (plan.vector_dim == VectorDim::filters) vary(&Plan::prefetches_weights, std::array{!plan.prefetches_weights});
    vary(&Plan::skips_input_packing, std::array{!plan.skips_input_packing});
    vary(&Plan::unrolls_window, std::array{!plan.unrolls_window}, true);
    if (plan.slice > microkernel_->get_epilogue_filter_count())
        vary(&Plan::inner_loop, std::array{InnerLoop::pixels, InnerLoop::filters});
    if (config.geometry.get_slice_count() > 1) vary(&Plan::slices_outermost, std::array{!plan.slices_outermost});
    return plans;
}

}  // namespace convc
