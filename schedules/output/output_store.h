// How the sums of a tiled kernel reach the output tensor. The store owns the outer loops of the block, so that each set
// of sums passes through the epilogue while it is in cache. The alternatives differ in what a stored vector holds:
//
//     channels      the output channels of one pixel
//     row           consecutive elements of a row, with interleaved filters and phases
//     transposed    consecutive columns of an NCHW plane, after an in-register transpose
#pragma once

#include <memory>

#include "schedules/microkernel/microkernel.h"

namespace convc {

struct StoreOperands;
struct StoredOutput;
struct StoreElement;

class OutputStore {
public:
    OutputStore(const OutputStore &) = delete;
    OutputStore &operator=(const OutputStore &) = delete;
    virtual ~OutputStore() = default;

    virtual Rejection check_legality() const { return {}; }

    /// Whether the store adds the bias, after it has reduced partial sums or as part of dequantization.
    bool adds_bias() const { return config.layer.is_quantized() || microkernel.get_partial_sum_count() > 1; }
    /// Whether one register tile holds all the sums of one pass of the epilogue.
    bool keeps_sums_in_registers() const;
    /// The buffer for the sums of one pass, and one that the store itself needs, in floats.
    int64_t get_sum_floats() const;
    virtual int64_t get_staging_floats() const { return 0; }

    /// Defines and schedules the store, and schedules the algorithm's output stages.
    virtual StoredOutput define(const StoreOperands &operands) const;

    /// The cycles of all blocks, with every operand in L1.
    double estimate_cycles(const Workload &workload) const;

protected:
    OutputStore(const KernelConfig &config, const Microkernel &microkernel)
        : config(config), microkernel(microkernel) {}

    /// The elements of a row that x counts for each tile column, and the filters among them.
    virtual int get_elements_per_tile() const { return 1; }
    virtual int get_interleaved_filter_count() const { return 1; }
    virtual bool is_along_row() const { return false; }
    /// The value of the Func that stores. It is a function of (k, x, ox, y, oy, n).
    virtual Halide::Expr store_element(const StoreOperands &operands, const StoreElement &element) const = 0;
    /// Adds the instructions that are particular to the alternative, for one vector of each of `output_count` outputs.
    virtual void add_store_instructions(const Workload &workload, double output_count,
                                        InstructionMix &instructions) const = 0;
    /// The vectors of outputs that are live together.
    virtual int get_shuffled_vector_count() const;

    const KernelConfig &config;
    const Microkernel &microkernel;

private:
    /// Many phases get loops of their own, which bounds the code size and the stack.
    bool has_phase_loops() const;
    /// The phases of each axis that one pass of the epilogue handles.
    std::pair<int, int> get_phases_per_pass() const;
    Halide::Func define_totals(const StoreOperands &operands, const Halide::LoopLevel &level) const;
    Halide::Func reduce_partial_sums(const StoreOperands &operands, const Halide::LoopLevel &level) const;
    void schedule_output_stage(Halide::Func func, const Halide::Var &column_var, const Halide::LoopLevel &level,
                               bool is_in_registers) const;
};

std::unique_ptr<OutputStore> select_output_store(const KernelConfig &config, const Microkernel &microkernel);

std::unique_ptr<OutputStore> make_channel_store(const KernelConfig &config, const Microkernel &microkernel);
std::unique_ptr<OutputStore> make_row_store(const KernelConfig &config, const Microkernel &microkernel);
std::unique_ptr<OutputStore> make_transposed_store(const KernelConfig &config, const Microkernel &microkernel);

}  // namespace convc
