// How a block's input reaches the microkernel. The alternatives are:
//
//     unpacked         the microkernel reads the tensor
//     rows             a padded copy of the block's rows
//     deinterleaved    the same, rearranged so that the operands of neighbouring lanes are adjacent
//     tiles            a copy of each tile's window (im2col), or of its Winograd transform
//
// A packed input is complete before the first product, so that every filter of the slice reuses it.
#pragma once

#include <functional>
#include <memory>

#include "schedules/input/row_copy.h"

namespace convc {

struct ValidExtents;

/// The algorithm's two input stages. A packing stores the result of one of them.
struct InputStages {
    /// From the padded input (c, u, y, n) to (c, u, a, sy, y, n). It treats all columns and channels alike.
    RowStage rows;
    /// From that to the operands (c, sx, sy, x, y, n, b, a).
    std::function<Halide::Func(const Halide::Func &)> tiles;
};

class InputPacking {
public:
    InputPacking() = default;
    InputPacking(const InputPacking &) = delete;
    InputPacking &operator=(const InputPacking &) = delete;
    virtual ~InputPacking() = default;

    virtual Rejection check_legality() const { return {}; }
    virtual bool is_recommended(int64_t /*max_workspace_bytes*/) const { return true; }

    /// The size of one block's operands, and the part of it that is in the workspace.
    virtual int64_t get_operand_floats() const = 0;
    virtual int64_t get_workspace_floats() const { return get_operand_floats(); }
    /// The size of the rows that one block copies.
    virtual double get_copied_floats() const = 0;
    /// The channels that are read before the next pixel is.
    virtual int get_consecutive_channel_count() const = 0;

    /// Defines and schedules the packing. Returns the operands (c, sx, sy, x, y, n, b, a), which are inlined.
    virtual Halide::Func define(const BlockTensors &tensors, const InputStages &stages,
                                const ValidExtents &extents) const = 0;
    /// The tile column whose operands are at `x`.
    virtual Halide::Expr get_tile_column(const BlockTensors &tensors, const Halide::Expr &x) const;

    /// The cycles of all blocks, with every operand in L1.
    virtual double estimate_cycles(const Workload &workload) const = 0;
};

std::unique_ptr<InputPacking> select_input_packing(const KernelConfig &config, const Microkernel &microkernel);

std::unique_ptr<InputPacking> make_unpacked_input(const KernelConfig &config, const Microkernel &microkernel);
std::unique_ptr<InputPacking> make_deinterleaved_packing(const KernelConfig &config, const Microkernel &microkernel);
std::unique_ptr<InputPacking> make_tile_packing(const KernelConfig &config, const Microkernel &microkernel);

/// The base of the alternatives that start from a RowCopy. By itself it keeps that copy for the whole block.
class RowPacking : public InputPacking {
public:
    RowPacking(const KernelConfig &config, const Microkernel &microkernel)
        : config(config), microkernel(microkernel), row_copy(select_row_copy(config, microkernel)) {}

    int64_t get_operand_floats() const override;
    double get_copied_floats() const override;
    int get_consecutive_channel_count() const override {
        return config.geometry.slice.groups * config.geometry.slice.channels;
    }
    Halide::Func define(const BlockTensors &tensors, const InputStages &stages,
                        const ValidExtents &extents) const override;
    double estimate_cycles(const Workload &workload) const override;

protected:
    /// The elements after a row's last column that the consumer of the copy reads.
    virtual int get_overread() const;
    int get_row_length() const { return row_copy->get_column_extent(get_overread()); }
    /// Computes a stage over the copied rows for the whole block, with constant strides.
    void compute_for_block(Halide::Func &func) const;

    const KernelConfig &config;
    const Microkernel &microkernel;
    const std::unique_ptr<const RowCopy> row_copy;
};

/// Lengthens a row whose size is a multiple of 1 KiB, since such rows map to only a few cache sets.
int pad_leading_dimension(const KernelConfig &config, int element_count);

}  // namespace convc
