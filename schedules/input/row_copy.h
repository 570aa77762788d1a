// The first step of input packing: copies the block's input rows, padded and converted to the operand type, and applies
// the algorithm's row stage on the way. The alternatives differ in what a vector holds:
//
//     channels      the channels of one NHWC pixel
//     planes        consecutive columns of one NCHW plane
//     transposed    the same, followed by an in-register transpose to channels-last
//     fused         consecutive elements of a row whose width and channels are one dimension
#pragma once

#include <functional>
#include <memory>

#include "schedules/microkernel/microkernel.h"

namespace convc {

class BlockTensors;
struct CopiedRows;

using RowStage = std::function<Halide::Func(const Halide::Func &)>;

class RowCopy {
public:
    RowCopy(const RowCopy &) = delete;
    RowCopy &operator=(const RowCopy &) = delete;
    virtual ~RowCopy() = default;

    /// In elements.
    virtual int get_vector_width() const;
    /// The extents of c, u, sy and y for a whole block. `overread` elements follow the last column.
    virtual int get_channel_extent() const;
    virtual int get_column_extent(int overread) const;
    int get_segment_extent() const;
    int get_row_extent() const;
    /// The rows of a whole block, over all segments and images.
    double get_row_count() const { return 1.0 * get_segment_extent() * get_row_extent() * config.geometry.images; }
    /// The buffers that a row passes through.
    virtual int get_buffer_count() const { return 1; }

    /// Defines and vectorizes the copy. The caller decides where it is computed.
    virtual CopiedRows define(const BlockTensors &tensors, const RowStage &stage, int row_length) const;
    /// Completes the schedule of a copy that is kept for the whole block.
    virtual void schedule_block_storage(CopiedRows &rows, int row_length) const;
    /// The result of the row stage in its own coordinates (c, u, a, sy, y, n), read from `buffer`.
    Halide::Func define_view(const Halide::Func &buffer) const;

    /// `instructions` are those of the row stage for one vector of each point.
    double estimate_cycles(const Workload &workload, InstructionMix instructions, int row_length) const;

protected:
    RowCopy(const KernelConfig &config, const Microkernel &microkernel) : config(config), microkernel(microkernel) {}

    virtual bool is_along_row() const { return true; }
    /// The copy keeps every so many columns, and holds so many elements of u for each.
    virtual int get_column_spacing() const { return 1; }
    virtual int get_fused_channel_count() const { return 1; }
    /// Adds the instructions that rearrange one vector. Returns the native vectors that it consists of.
    virtual int add_shuffles(const Workload & /*workload*/, InstructionMix & /*instructions*/) const { return 1; }
    int get_slice_channel_count() const { return config.geometry.slice.groups * config.geometry.slice.channels; }
    int get_input_column_count() const;

    const KernelConfig &config;
    const Microkernel &microkernel;

private:
    int get_row_spacing() const {
        return config.geometry.is_transformed() ? 1 : config.geometry.rows.get_input_spacing();
    }
    void define_border(const BlockTensors &tensors, const RowStage &stage, Halide::Func &copy) const;
};

std::unique_ptr<RowCopy> select_row_copy(const KernelConfig &config, const Microkernel &microkernel);

/// Halide infers the bounds of interleaved segments as if their last period were complete.
int get_inferred_last_segment(const AxisTiling &axis);

}  // namespace convc
