// Packs each tile's window separately, after the algorithm's transform if it has one. The rows are copied for one row
// of tiles and a few channels at a time, and are read back from L1.
#include "schedules/input/tile_packing.h"

#include <bit>

#include "generators/common/variables.h"
#include "schedules/common/pipeline.h"
#include "schedules/common/tiled_kernel.h"
#include "schedules/input/copied_rows.h"
#include "schedules/microkernel/filter_microkernel.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Expr;
using Halide::Func;
using Halide::TailStrategy;

const CostConstant tile_packing_factor("tile_packing_factor");

/// With fused rows, c continues past the end of a pixel, so that one vector holds the channels of all column segments.
class TilePacking : public RowPacking {
public:
    using RowPacking::RowPacking;

    Rejection check_legality() const override {
        if (config.plan.uses_im2col && (geometry_.columns.is_transformed() || config.layer.transposed))
            return reject("flat=true needs transposed=false and tiles of 1 column");
        return {};
    }

    int64_t get_operand_floats() const override {
        const int64_t per_tile = saturating_multiply(int64_t{get_channel_extent()} * get_segment_extent(),
                                                     geometry_.rows.get_segment_count());
        return saturating_multiply(per_tile, int64_t{geometry_.get_tile_count()} * geometry_.rows.get_point_count() *
                                                 geometry_.columns.get_point_count()) /
               config.plan.dot;
    }

    /// The copied rows of one row of tiles are small, unless the kernel is dilated.
    int64_t get_workspace_floats() const override {
        const double copied_floats = get_copied_floats() / row_copy->get_channel_extent() *
                                     (is_fused_ ? 1 : get_vector_width()) / geometry_.images / geometry_.tile_rows;
        return std::max(get_operand_floats(), static_cast<int64_t>(std::min(copied_floats, 1e18)));
    }

    /// As many as keep the copied rows within half of L1.
    int get_consecutive_channel_count() const override {
        if (is_fused_) return get_channel_extent();
        const int vector_count = get_channel_extent() / get_vector_width();
        const int64_t bytes_per_vector = int64_t{4} * config.vector_width * get_row_length() *
                                         geometry_.rows.get_point_count() * row_copy->get_buffer_count();
        int count = static_cast<int>(
            std::clamp<int64_t>(config.problem.cpu.l1_kib * 1024 / 2 / bytes_per_vector, 1, vector_count));
        while (vector_count % count != 0) --count;
        return count * get_vector_width();
    }

    Func define(const BlockTensors &tensors, const InputStages &stages, const ValidExtents &extents) const override {
        const CopiedRows rows = row_copy->define(tensors, stages.rows, get_row_length());
        const Func tiles = stages.tiles(row_copy->define_view(rows.result));
        const Halide::Var row("row");
        const TilePosition position = get_flat_tile_position(geometry_, x);
        Func packed("packed_tiles"), operands("operands");
        packed(c, sx, sy, x, b, a) = tiles(c, sx, sy, position.column, position.row, position.image, b, a);
        operands(c, sx, sy, x, y, n, b, a) =
            is_fused_
                ? packed(geometry_.columns.get_first_input<Expr>(0, sx) * config.layer.channels + c, 0, sy, x, b, a)
                : packed(c, sx, sy, x, b, a);

        const Halide::Var channel_block("channel_block");
        const int column_count = geometry_.tile_columns;
        packed.compute_root()
            .store_in(Halide::MemoryType::Heap)
            .bound(c, 0, get_channel_extent())
            .bound(sx, 0, get_segment_extent())
            .bound(sy, 0, geometry_.rows.get_segment_count())
            .bound(x, 0, (extents.columns + column_count - 1) / column_count * column_count)
            .bound(b, 0, geometry_.columns.get_point_count())
            .bound(a, 0, geometry_.rows.get_point_count())
            .bound_storage(c, pad_leading_dimension(config, get_channel_extent()))
            .bound_storage(x, geometry_.get_tile_count() | 1)
            .split(x, row, x, column_count, TailStrategy::RoundUp)
            .split(c, channel_block, c, get_consecutive_channel_count(), TailStrategy::RoundUp)
            .split(c, c, lane, get_vector_width(), TailStrategy::RoundUp)
            .reorder(lane, b, c, sx, x, a, channel_block, sy, row)
            .vectorize(lane)
            .unroll(b);
        for (Func func : {rows.copy, rows.result})
            func.compute_at(packed, channel_block).store_in(Halide::MemoryType::Heap).bound(u, 0, get_row_length());
        return operands;
    }

    double estimate_cycles(const Workload &workload) const override {
        InstructionMix instructions = workload.kernel.count_input_transform(geometry_.columns);
        if (is_fused_) instructions.loads *= workload.get_unaligned_factor();
        const double transform_count = workload.operand_bytes / float_bytes * config.plan.dot / get_vector_width() /
                                       geometry_.columns.get_point_count();
        return RowPacking::estimate_cycles(workload) + transform_count * workload.call_count *
                                                           workload.count_cycles(instructions) *
                                                           workload[tile_packing_factor];
    }

protected:
    int get_overread() const override { return is_fused_ ? get_channel_extent() : 0; }

private:
    int get_segment_extent() const { return is_fused_ ? 1 : geometry_.columns.get_segment_count(); }

    int get_vector_width() const {
        if (!is_fused_) return row_copy->get_vector_width();
        return std::min<int>(config.vector_width * config.plan.dot,
                             std::max(4U, std::bit_ceil<unsigned>(get_segment_span(geometry_))));
    }

    int get_channel_extent() const {
        if (!is_fused_) return row_copy->get_channel_extent();
        const int last_segment = geometry_.columns.get_first_input(0, get_inferred_last_segment(geometry_.columns));
        const int channel_count = config.layer.channels;
        return round_up(last_segment * channel_count + round_up(channel_count, microkernel.get_channels_per_load()),
                        get_vector_width());
    }

    const BlockGeometry &geometry_ = config.geometry;
    bool is_fused_ = microkernel.reads_fused_rows();
};

}  // namespace

TilePosition get_flat_tile_position(const BlockGeometry &geometry, const Expr &tile_index) {
    const Expr column = tile_index % geometry.tile_columns, row = tile_index / geometry.tile_columns;
    if (geometry.images == 1) return {column, row, 0};
    return {column, row % geometry.tile_rows, row / geometry.tile_rows};
}

std::unique_ptr<InputPacking> make_tile_packing(const KernelConfig &config, const Microkernel &microkernel) {
    return std::make_unique<TilePacking>(config, microkernel);
}

}  // namespace convc
