#include "schedules/common/prefetch.h"

#include <cmath>

namespace convc {
namespace {

using Halide::Expr;

constexpr int max_lines_per_chunk = 16;

TensorPrefetch plan_tensor_prefetch(const TiledKernel &kernel, const BlockTensors &tensors,
                                    const StageTag &register_tile, Tensor tensor) {
    const auto &[layer, rows, columns, images, tile_rows, tile_columns, slice] = kernel.get_config().geometry;
    const bool is_input = tensor == Tensor::input, is_planar = layer.layout == Layout::nchw;
    const int channel_count = is_input ? layer.channels : layer.filters,
              element_bytes = get_element_bytes(layer.type(tensor));
    const int row_spacing = is_input ? rows.get_input_spacing() : 1;
    const int row_count =
        is_input ? ceil_div(rows.get_input_extent(tile_rows), row_spacing) : rows.get_output_extent(tile_rows);
    const int column_count =
        is_input ? columns.get_input_extent(tile_columns) : columns.get_output_extent(tile_columns);
    const int64_t pixel_stride = is_planar ? 1 : std::max<int64_t>(channel_count, layer.strides(tensor).column);

    // Each contiguous row is divided into chunks of a few cache lines.
    constexpr int64_t max_chunk_count = 1 << 24;
    const int64_t total_row_count = int64_t{row_count} * images * (is_planar ? channel_count : 1);
    const int64_t lines_per_row = std::min(
        (column_count * pixel_stride * element_bytes + cache_line_bytes - 1) / cache_line_bytes, max_chunk_count);
    const int64_t tile_count = kernel.get_register_tile_count() * kernel.get_config().geometry.get_slice_count();
    const int64_t split_count = std::clamp<int64_t>(
        tile_count / total_row_count, (lines_per_row + max_lines_per_chunk - 1) / max_lines_per_chunk, lines_per_row);
    const int lines_per_chunk = static_cast<int>((lines_per_row + split_count - 1) / split_count);
    const int chunks_per_row = ceil_div(static_cast<int>(lines_per_row), lines_per_chunk);
    const int chunk_count =
        static_cast<int>(std::min(saturating_multiply(total_row_count, chunks_per_row), max_chunk_count));
    const int chunks_per_tile = static_cast<int>((chunk_count + tile_count - 1) / tile_count);

    const auto locate_chunk = [=](const Expr &chunk) {
        const Expr row = chunk / chunks_per_row;
        MemoryAccess access = tensors.locate_in_next_block(
            tensor, {row / (row_count * images), 0, row % row_count * row_spacing, row / row_count % images});
        access.index += chunk % chunks_per_row * (lines_per_chunk * cache_line_bytes / element_bytes);
        return access;
    };
    const int chunks_per_call =
        static_cast<int>(std::min<int64_t>(chunks_per_tile * kernel.get_register_tile_count(), chunk_count));
    return {register_tile,   chunk_count,   chunks_per_tile,
            lines_per_chunk, element_bytes, tensors.slice * chunks_per_call,
            locate_chunk};
}

}  // namespace

std::vector<TensorPrefetch> plan_tensor_prefetches(const TiledKernel &kernel, const BlockTensors &tensors,
                                                   const Reduction &reduction) {
    const KernelConfig &config = kernel.get_config();
    const PrefetchedTensors prefetched = config.plan.prefetched_tensors;
    std::vector<TensorPrefetch> prefetches;
    const auto add = [&](Tensor tensor) {
        prefetches.push_back(plan_tensor_prefetch(kernel, tensors, StageTag(reduction.accumulators), tensor));
    };
    if (prefetched != PrefetchedTensors::none) add(Tensor::input);
    if (prefetched == PrefetchedTensors::all) add(Tensor::output);
    if (prefetched == PrefetchedTensors::all && config.layer.has_residual()) add(Tensor::residual);
    return prefetches;
}

std::optional<WeightPrefetch> plan_weight_prefetch(const TiledKernel &kernel, const BlockTensors &tensors,
                                                   const Reduction &reduction) {
    const KernelConfig &config = kernel.get_config();
    const Microkernel &microkernel = kernel.get_microkernel();
    const int steps_per_iteration = microkernel.get_steps_per_iteration();
    // Halide removes a loop of one iteration.
    if (!config.plan.prefetches_weights || microkernel.get_channel_step_count() <= steps_per_iteration)
        return std::nullopt;

    const WeightLayout layout = kernel.get_weight_layout();
    const int64_t slice_bytes = 4 * layout.get_weights_size() / config.geometry.get_slice_count();
    const int64_t panel_count = config.plan.slice / microkernel.panel.filters * int64_t{config.get_point_count()};
    const double iteration_count =
        static_cast<double>(kernel.get_register_tile_count()) * microkernel.get_step_count() / steps_per_iteration;
    // With a single pass of the epilogue, a panel is not used again after its register tiles.
    const int64_t distance =
        slice_bytes / panel_count * (kernel.get_epilogue_count() == 1 ? 1 : config.get_point_count());
    const int bytes_per_step = static_cast<int>(std::ceil(static_cast<double>(slice_bytes) / iteration_count));
    return WeightPrefetch{
        LoopTag(reduction.accumulators, 0, reduction.domains.front().y),
        Halide::cast<int64_t>(tensors.slice) * Expr(slice_bytes) +
            Expr(4 * (config.packed_offset + layout.get_values_size()) + distance),
        bytes_per_step,
        std::min(ceil_div(bytes_per_step, cache_line_bytes), microkernel.get_max_prefetches_per_iteration())};
}

}  // namespace convc
