// Packs the block's rows into planes, so that the operands of neighbouring lanes are adjacent. A plane is one channel
// of each group, or one channel and one stride phase of each pixel.
#include "generators/common/variables.h"
#include "schedules/common/tiled_kernel.h"
#include "schedules/input/copied_rows.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Expr;
using Halide::Func;
using Halide::MemoryType;

class DeinterleavedPacking : public RowPacking {
public:
    using RowPacking::RowPacking;

    Rejection check_legality() const override {
        if (plane_count_ <= max_interleaved_vectors) return {};
        return reject("these lanes would deinterleave {} planes, above the limit of {}", plane_count_,
                      max_interleaved_vectors);
    }

    Func define(const BlockTensors &tensors, const InputStages &stages,
                const ValidExtents & /*extents*/) const override {
        const CopiedRows rows = row_copy->define(tensors, stages.rows, get_row_length());
        // g is the vector dimension, c the plane, and u the other of channel and column.
        Func planes("deinterleaved_input"), view("deinterleaved_view");
        const Expr element = g * plane_count_ + c;
        if (splits_channels_) {
            planes(g, c, u, a, sy, y, n) = rows.result(element, u, a, sy, y, n);
            view(c, u, a, sy, y, n) = planes(c / plane_count_, c % plane_count_, u, a, sy, y, n);
        } else {
            planes(g, c, u, a, sy, y, n) = rows.result(u, element, a, sy, y, n);
            view(c, u, a, sy, y, n) = planes(u / plane_count_, u % plane_count_, c, a, sy, y, n);
        }
        schedule_planes(planes, rows);
        return stages.tiles(row_copy->define_view(view));
    }

    double estimate_cycles(const Workload &workload) const override {
        InstructionMix instructions = workload.kernel.count_input_transform(config.geometry.rows);
        instructions.additions += workload[shuffle_factor] * count_shuffles(plane_count_) * instructions.stores;
        return row_copy->estimate_cycles(workload, instructions, get_row_length());
    }

protected:
    int get_overread() const override { return config.vector_width * plane_count_; }

private:
    /// One vector for each plane is loaded, transformed and shuffled, all in registers.
    void schedule_planes(Func &planes, CopiedRows rows) const {
        const BlockGeometry &geometry = config.geometry;
        compute_for_block(planes);
        planes.bound(c, 0, plane_count_)
            .split(g, g, lane, config.vector_width, Halide::TailStrategy::RoundUp)
            .reorder(lane, c, a, g, u)
            .vectorize(lane)
            .unroll(c)
            .unroll(a);
        if (splits_channels_) {
            planes.bound(g, 0, geometry.slice.groups).bound_storage(u, get_row_length() | 1);
        } else {
            const int pixel_count =
                ceil_div(geometry.columns.get_input_extent(geometry.tile_columns), geometry.columns.stride);
            planes.bound_storage(g, round_up(pixel_count, config.vector_width));
        }
        // A border is written into a whole row.
        if (rows.result.has_update_definition())
            rows.result.compute_at(planes, u).store_in(MemoryType::Heap).bound(u, 0, get_row_length());
        else
            rows.result.compute_at(planes, g).store_in(MemoryType::Register).unroll(splits_channels_ ? c : u);
    }

    int plane_count_ = microkernel.get_plane_count();
    bool splits_channels_ = config.plan.vector_dim == VectorDim::groups;
};

}  // namespace

std::unique_ptr<InputPacking> make_deinterleaved_packing(const KernelConfig &config, const Microkernel &microkernel) {
    return std::make_unique<DeinterleavedPacking>(config, microkernel);
}

}  // namespace convc
