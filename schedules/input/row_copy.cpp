#include "schedules/input/row_copy.h"

#include <bit>

#include "generators/common/block_tensors.h"
#include "generators/common/variables.h"
#include "schedules/input/copied_rows.h"
#include "schedules/input/input_packing.h"

namespace convc {
namespace {

using namespace vars;
using Halide::Expr;
using Halide::Func;
using Halide::MemoryType;
using Halide::TailStrategy;

const CostConstant row_copy_factor("row_copy_factor"), copied_row_cycles("copied_row_cycles");

class ChannelCopy : public RowCopy {
public:
    ChannelCopy(const KernelConfig &config, const Microkernel &microkernel) : RowCopy(config, microkernel) {}

    int get_channel_extent() const override {
        return round_up(round_up(get_slice_channel_count(), microkernel.get_channels_per_load()), get_vector_width());
    }
    int get_column_extent(int /*overread*/) const override {
        return ceil_div(get_input_column_count(), get_column_spacing());
    }

    void schedule_block_storage(CopiedRows &rows, int row_length) const override {
        rows.result.bound_storage(c, pad_leading_dimension(config, get_channel_extent()))
            .bound_storage(u, row_length | 1);
    }

protected:
    bool is_along_row() const override { return false; }
    int get_column_spacing() const override { return config.geometry.columns.get_input_spacing(); }
};

class PlaneCopy : public RowCopy {
public:
    PlaneCopy(const KernelConfig &config, const Microkernel &microkernel) : RowCopy(config, microkernel) {}
};

class TransposedCopy : public PlaneCopy {
public:
    using PlaneCopy::PlaneCopy;

    int get_vector_width() const override { return config.vector_width; }
    int get_channel_extent() const override {
        return round_up(round_up(get_slice_channel_count(), microkernel.get_channels_per_load()), get_vector_width());
    }
    int get_buffer_count() const override { return 2; }

    CopiedRows define(const BlockTensors &tensors, const RowStage &stage, int row_length) const override {
        const Func copy = PlaneCopy::define(tensors, stage, row_length).copy;
        // Always as floats: shuffles of bytes take instructions that the first processors with a byte dot product lack.
        Func tile("transpose_tile"), transposed("transposed_input");
        tile(c, u, a, sy, y, n) = Halide::cast<float>(copy(c, u, a, sy, y, n));
        transposed(c, u, a, sy, y, n) = Halide::cast(copy.type(), tile(c, u, a, sy, y, n));

        const Halide::Var column("column");
        transposed.bound(u, 0, row_length)
            .tile(c, u, c, u, lane, column, config.vector_width, config.vector_width, TailStrategy::RoundUp)
            .vectorize(lane)
            .unroll(column);
        tile.compute_at(transposed, c).store_in(MemoryType::Register).reorder_storage(u, c).vectorize(u).unroll(c);
        return {copy, transposed};
    }

    void schedule_block_storage(CopiedRows &rows, int row_length) const override {
        rows.copy.compute_at(rows.result, y).store_in(MemoryType::Heap).bound(u, 0, row_length);
    }

protected:
    int add_shuffles(const Workload &workload, InstructionMix &instructions) const override {
        instructions.additions +=
            workload[transpose_factor] * count_shuffles(config.vector_width) * instructions.stores;
        instructions.stores *= get_buffer_count();
        return 1;
    }
};

/// A few NCHW planes are interleaved into such rows too, which is cheaper than a transpose.
class FusedRowCopy : public RowCopy {
public:
    FusedRowCopy(const KernelConfig &config, const Microkernel &microkernel) : RowCopy(config, microkernel) {}

    int get_vector_width() const override { return config.vector_width * config.plan.dot * get_plane_count(); }
    int get_channel_extent() const override { return 1; }

protected:
    int get_fused_channel_count() const override { return config.layer.channels; }

    int add_shuffles(const Workload &workload, InstructionMix &instructions) const override {
        instructions.additions += workload[shuffle_factor] * count_shuffles(get_plane_count()) * instructions.stores;
        return get_plane_count();
    }

private:
    int get_plane_count() const { return config.layer.layout == Layout::nchw ? config.layer.channels : 1; }
};

}  // namespace

std::unique_ptr<RowCopy> select_row_copy(const KernelConfig &config, const Microkernel &microkernel) {
    if (microkernel.reads_fused_rows()) return std::make_unique<FusedRowCopy>(config, microkernel);
    const Plan &plan = config.plan;
    if (plan.vector_dim != VectorDim::pixels && (config.layer.layout == Layout::nhwc || plan.skips_input_packing))
        return std::make_unique<ChannelCopy>(config, microkernel);
    if (config.has_flat_tiles() || plan.dot > 1) return std::make_unique<TransposedCopy>(config, microkernel);
    return std::make_unique<PlaneCopy>(config, microkernel);
}

int get_inferred_last_segment(const AxisTiling &axis) {
    const int count = axis.get_segment_count();
    return (count > axis.tap_step ? round_up(count, axis.tap_step) : count) - 1;
}

int RowCopy::get_vector_width() const {
    const unsigned channel_count =
        std::max({get_slice_channel_count(), config.vector_width, microkernel.panel.channels});
    return std::min<int>(config.vector_width * config.plan.dot, std::bit_ceil(channel_count));
}

int RowCopy::get_channel_extent() const { return get_slice_channel_count(); }

int RowCopy::get_input_column_count() const {
    const AxisTiling &columns = config.geometry.columns;
    const int last_tile = round_up(config.geometry.tile_columns, columns.output_step) - 1;
    return columns.get_first_input(last_tile, get_inferred_last_segment(columns)) +
           (columns.get_point_count() - 1) * columns.get_input_step() + 1;
}

int RowCopy::get_column_extent(int overread) const {
    const int64_t element_count = int64_t{get_input_column_count()} * get_fused_channel_count() + overread;
    return round_up(static_cast<int>(std::min<int64_t>(element_count, 1 << 30)), get_vector_width());
}

int RowCopy::get_segment_extent() const {
    const AxisTiling &rows = config.geometry.rows;
    if (config.shares_row_segments()) return std::min(rows.tap_step, rows.get_segment_count());
    return config.geometry.is_transformed() ? rows.get_segment_count() : 1;
}

int RowCopy::get_row_extent() const {
    const AxisTiling &rows = config.geometry.rows;
    const int tile_rows = config.geometry.tile_rows;
    if (config.shares_row_segments())
        return tile_rows + (rows.get_segment_count() - 1) / rows.tap_step * (rows.taps / rows.tile);
    return config.geometry.is_transformed() ? tile_rows : ceil_div(rows.get_input_extent(tile_rows), get_row_spacing());
}

CopiedRows RowCopy::define(const BlockTensors &tensors, const RowStage &stage, int /*row_length*/) const {
    const Func input = is_along_row() ? tensors.define_input_rows({.fuses_channels = microkernel.reads_fused_rows()})
                                      : tensors.define_input();
    Func copy("packed_rows");
    copy(c, u, a, sy, y, n) = stage(input)(c, u * get_column_spacing(), a, sy, y * get_row_spacing(), n);
    if (is_along_row() && config.layer.border != Border::zero) define_border(tensors, stage, copy);

    // All points of a column come from the same loads, so they are unrolled together.
    const Halide::Var &inner = is_along_row() ? u : c, &outer = is_along_row() ? c : u;
    copy.split(inner, inner, lane, get_vector_width(), TailStrategy::RoundUp)
        .reorder(lane, a, inner, outer)
        .vectorize(lane)
        .bound(a, 0, config.geometry.rows.get_point_count())
        .unroll(a)
        .reorder_storage(inner, outer);
    return {copy, copy};
}

/// A vector along a row reads zeros beyond the row's ends. This update overwrites those few columns one by one.
void RowCopy::define_border(const BlockTensors &tensors, const RowStage &stage, Func &copy) const {
    const BlockAxis &columns = tensors.columns;
    const int span = config.geometry.columns.get_input_extent(config.geometry.tile_columns);
    const Expr left_end = Halide::clamp(-columns.first_input, 0, span);
    const Expr right_begin = Halide::clamp(columns.input_end - columns.first_input, left_end, span);
    const Expr right_end = Halide::clamp(columns.window_end - columns.first_input, right_begin, span);
    const Halide::RDom r({{0, get_fused_channel_count()}, {0, left_end + right_end - right_begin}}, "border");
    const Expr column = Halide::clamp(select(r.y < left_end, r.y, r.y - left_end + right_begin), 0, span - 1);
    copy(c, column * get_fused_channel_count() + r.x, a, sy, y, n) =
        stage(tensors.define_input())(c + r.x, column, a, sy, y * get_row_spacing(), n);
    copy.update().reorder(a, r.x, r.y).unroll(a);
}

void RowCopy::schedule_block_storage(CopiedRows &rows, int row_length) const {
    rows.result.bound_storage(u, pad_leading_dimension(config, row_length));
}

Func RowCopy::define_view(const Func &buffer) const {
    const Expr row = y / get_row_spacing();
    const int elements_per_column = get_fused_channel_count() / microkernel.get_elements_per_pixel();
    Func view("packed_rows_view");
    view(c, u, a, sy, y, n) = microkernel.reads_fused_rows() ? buffer(0, u * elements_per_column + c, a, sy, row, n)
                                                             : buffer(c, u / get_column_spacing(), a, sy, row, n);
    return view;
}

double RowCopy::estimate_cycles(const Workload &workload, InstructionMix instructions, int row_length) const {
    instructions.scalar = workload[predicate_instructions] * instructions.loads;
    instructions.additions += workload.count_conversion_instructions() * instructions.loads;
    const int native_vector_count = add_shuffles(workload, instructions);
    if (is_along_row() || config.layer.channels % config.vector_width != 0)
        instructions.loads *= workload.get_unaligned_factor();

    const double row_count = get_row_count() * workload.call_count * workload.valid_tile_fraction;
    const double vector_count =
        row_count * get_channel_extent() * row_length / get_vector_width() * native_vector_count;
    return vector_count * workload.count_cycles(instructions) * workload[row_copy_factor] +
           row_count * (is_along_row() ? get_channel_extent() : 1) * workload[copied_row_cycles];
}

}  // namespace convc
