// The sizes and the legality of a tiled kernel as a whole.
#include "schedules/common/tiled_kernel.h"

#include <array>

namespace convc {
namespace {

/// Keeps every index into the workspace within 32 bits.
constexpr double max_workspace_floats = 1 << 28;

/// Bounds the extents, so that the sizes derived from them do not overflow.
Rejection check_extents(const KernelConfig &config) {
    const Plan &plan = config.plan;
    const auto get_span = [](const AxisTiling &axis, double tile_count) {
        return (tile_count + axis.output_step) * axis.tile * axis.stride * axis.phases +
               1.0 * axis.kernel * axis.dilation;
    };
    if (1.0 * plan.block_images * plan.block_rows * plan.block_columns * plan.slice > max_workspace_floats ||
        std::max(get_span(config.geometry.rows, plan.block_rows),
                 get_span(config.geometry.columns, plan.block_columns)) > (1 << 30))
        return reject("block={}x{}x{} slice={} is too large: the limits are 2^28 tiles x filters, and 2^30 elements "
                      "along an axis",
                      plan.block_images, plan.block_rows, plan.block_columns, plan.slice);
    if (std::max({plan.register_rows, plan.register_columns, plan.register_filters}) > config.isa.registers)
        return reject("registers={}x{}x{} exceeds the {} vector registers of {}", plan.register_rows,
                      plan.register_columns, plan.register_filters, config.isa.registers, config.isa.name);
    return {};
}

}  // namespace

void TiledKernel::assemble_parts(std::unique_ptr<Microkernel> microkernel,
                                 std::unique_ptr<InputPacking> input_packing) {
    microkernel_ = microkernel ? std::move(microkernel) : select_microkernel(config);
    input_packing_ = input_packing ? std::move(input_packing) : select_input_packing(config, *microkernel_);
    output_store_ = select_output_store(config, *microkernel_);
}

std::unique_ptr<TiledKernel> TiledKernel::instantiate_plan(const Plan &plan) const {
    return std::unique_ptr<TiledKernel>(
        static_cast<TiledKernel *>(algorithm_.instantiate(config.problem, plan).release()));
}

int TiledKernel::get_epilogue_count() const {
    const TileCounts block = config.get_block_extents();
    return block.columns / config.plan.epilogue_width * (block.rows / config.plan.register_rows) * block.images;
}

int64_t TiledKernel::get_register_tile_count() const {
    return int64_t{get_epilogue_count()} * ceil_div(config.plan.epilogue_width, microkernel_->tile_width) *
           config.get_point_count() * (config.plan.slice / microkernel_->get_panel_width());
}

bool TiledKernel::can_prefetch_weights() const {
    return config.plan.vector_dim == VectorDim::filters && config.geometry.slice.channels >= 16 &&
           (config.plan.inner_loop == InnerLoop::pixels || get_epilogue_count() == 1);
}

int64_t TiledKernel::get_workspace_floats() const {
    return input_packing_->get_workspace_floats() + output_store_->get_sum_floats() +
           output_store_->get_staging_floats();
}

Rejection TiledKernel::check_arithmetic() const {
    const Layer &layer = config.layer;
    const int dot = config.plan.dot;
    const bool has_bf16_dot =
        layer.weight_type == ElementType::bf16 && config.isa.bfloat_dot && layer.group_channels() % 2 == 0;
    if (dot != 1 && !(dot == 2 && (layer.is_quantized() || has_bf16_dot)) &&
        !(dot == 4 && layer.is_quantized() && config.isa.byte_dot != ByteDot::none))
        return reject("{} has no instruction for dot={} with this weight_type and channel count", config.isa.name, dot);
    if (layer.is_quantized() && dot == 1 && microkernel_->get_max_integer_sum() > (1 << 24))
        return reject("with dot=1, sums of up to {:.0f} are accumulated in f32, which is exact only up to 2^24",
                      microkernel_->get_max_integer_sum());
    return {};
}

Rejection TiledKernel::check_block() const {
    const Plan &plan = config.plan;
    const BlockGeometry &geometry = config.geometry;
    const TileCounts block = config.get_block_extents(), output = config.count_output_tiles();
    const ChannelBlock &slice = geometry.slice, &panel = microkernel_->panel;
    if (block.rows % plan.register_rows != 0)
        return reject("the register tile's {} rows must divide the block's {}", plan.register_rows, block.rows);
    if (block.columns % plan.epilogue_width != 0 || plan.epilogue_width < microkernel_->tile_width)
        return reject("finish={} must divide the block's {} columns, and be at least the register tile's {}",
                      plan.epilogue_width, block.columns, microkernel_->tile_width);
    if (slice.groups * slice.filters != plan.slice || slice.filters % panel.filters != 0 ||
        plan.slice % microkernel_->get_epilogue_filter_count() != 0 || slice.groups % panel.groups != 0)
        return reject(
            "slice={} must be a multiple of the register tile's {} filters, and either whole groups or part of one",
            plan.slice, microkernel_->get_panel_width());
    if (plan.prefetched_tensors != PrefetchedTensors::none && plan.slices_outermost)
        return reject("prefetch=input and prefetch=all need outer=pixels");
    if (plan.prefetches_weights && !can_prefetch_weights())
        return reject("stream=true needs lanes=filters, at least 16 channels, and a block that reads its weights once");

    const auto splits_interleaved_tiles = [](const Axis &axis, const AxisTiling &tiling, int tile_count, int total) {
        return tile_count % tiling.output_step != 0 && (axis.input == dynamic_size || tile_count < total);
    };
    if (splits_interleaved_tiles(config.layer.rows, geometry.rows, plan.block_rows, output.rows) ||
        splits_interleaved_tiles(config.layer.columns, geometry.columns, plan.block_columns, output.columns))
        return reject("dilated tiles interleave, so the block's {}x{} tiles must be a multiple of {}x{}",
                      plan.block_rows, plan.block_columns, geometry.rows.output_step, geometry.columns.output_step);
    return {};
}

Rejection TiledKernel::check_legality() const {
    if (Rejection rejection = check_extents(config)) return rejection;
    if (Rejection rejection = check_arithmetic()) return rejection;
    if (Rejection rejection = microkernel_->check_legality()) return rejection;
    if (Rejection rejection = input_packing_->check_legality()) return rejection;
    if (Rejection rejection = output_store_->check_legality()) return rejection;
    if (Rejection rejection = check_block()) return rejection;
    if (static_cast<double>(get_workspace_floats()) > max_workspace_floats)
        return reject("the block needs {} MiB of workspace, above the limit of 1024", get_workspace_floats() >> 18);
    if (const int64_t floats = get_weight_layout().get_size(); floats * config.plan.dot > INT32_MAX)
        return reject("the packed weights would have {} elements, above the limit of 2^31 - 1",
                      floats * config.plan.dot);
    return {};
}

/// The workspace stays within 2.5 times L2, whatever the layer's size.
bool TiledKernel::is_recommended() const {
    const int64_t max_bytes = std::max(int64_t{768} << 10, int64_t{2560} * config.problem.cpu.l2_kib);
    return 4 * get_workspace_floats() <= max_bytes && input_packing_->is_recommended(max_bytes);
}

double TiledKernel::count_multiplies() const {
    const TileCounts output = config.count_output_tiles();
    return 1.0 * output.images * output.rows * output.columns * config.layer.filters * config.layer.group_channels() *
           config.geometry.rows.get_multiply_count() * config.geometry.columns.get_multiply_count();
}

std::vector<std::string> TiledKernel::describe_plan() const {
    constexpr std::array dimensions{"output channels", "groups", "pixels", "input channels"};
    const Grid grid = get_grid();
    return {fmt::format("The microkernel is vectorized over {}, with accumulators in {} of {} registers.",
                        dimensions.at(static_cast<size_t>(config.plan.vector_dim)),
                        microkernel_->get_accumulator_count(), config.isa.registers),
            fmt::format("A block is {} x {} x {} outputs of {} filters, and {}.", grid.images, grid.rows, grid.columns,
                        config.plan.slice,
                        config.plan.skips_input_packing ? "reads the input tensor directly"
                                                        : "packs its input into the workspace")};
}

Grid TiledKernel::get_grid() const {
    Grid grid = config.geometry.get_grid();
    grid.flattens_spatial_dims = config.layer != config.problem.layer;
    grid.slices_outermost = config.plan.slices_outermost;
    return grid;
}

}  // namespace convc
