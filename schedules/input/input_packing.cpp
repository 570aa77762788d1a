// The choice among the input packings, and the one that keeps a copy of the block's rows.
#include "schedules/input/input_packing.h"

#include "generators/common/variables.h"
#include "schedules/common/tiled_kernel.h"
#include "schedules/input/copied_rows.h"

namespace convc {

using namespace vars;
using Halide::Func;

std::unique_ptr<InputPacking> select_input_packing(const KernelConfig &config, const Microkernel &microkernel) {
    if (config.plan.skips_input_packing) return make_unpacked_input(config, microkernel);
    if (config.has_flat_tiles()) return make_tile_packing(config, microkernel);
    if (microkernel.get_plane_count() > 1) return make_deinterleaved_packing(config, microkernel);
    return std::make_unique<RowPacking>(config, microkernel);
}

int pad_leading_dimension(const KernelConfig &config, int element_count) {
    const int elements_per_line = cache_line_bytes / 4 * config.plan.dot;
    return element_count % (16 * elements_per_line) == 0 ? element_count + elements_per_line : element_count;
}

Halide::Expr InputPacking::get_tile_column(const BlockTensors & /*tensors*/, const Halide::Expr &x) const { return x; }

int RowPacking::get_overread() const {
    const bool reads_past_pixel = microkernel.reads_fused_rows() && config.plan.vector_dim == VectorDim::filters;
    return reads_past_pixel ? microkernel.get_channels_per_load() - 1 : 0;
}

double RowPacking::get_copied_floats() const {
    return 1.0 * row_copy->get_channel_extent() * get_row_length() * config.geometry.rows.get_point_count() *
           row_copy->get_row_count() / config.plan.dot;
}

int64_t RowPacking::get_operand_floats() const { return static_cast<int64_t>(std::min(get_copied_floats(), 1e18)); }

void RowPacking::compute_for_block(Func &func) const {
    func.compute_root()
        .store_in(Halide::MemoryType::Heap)
        .bound(sy, 0, row_copy->get_segment_extent())
        .bound(a, 0, config.geometry.rows.get_point_count())
        .bound_storage(y, row_copy->get_row_extent())
        .bound_storage(n, config.geometry.images);
}

Func RowPacking::define(const BlockTensors &tensors, const InputStages &stages,
                        const ValidExtents & /*extents*/) const {
    CopiedRows rows = row_copy->define(tensors, stages.rows, get_row_length());
    compute_for_block(rows.result);
    rows.result.bound(c, 0, row_copy->get_channel_extent());
    row_copy->schedule_block_storage(rows, get_row_length());
    return stages.tiles(row_copy->define_view(rows.result));
}

double RowPacking::estimate_cycles(const Workload &workload) const {
    return row_copy->estimate_cycles(workload, workload.kernel.count_input_transform(config.geometry.rows),
                                     get_row_length());
}

}  // namespace convc
