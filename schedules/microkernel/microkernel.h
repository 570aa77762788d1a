// The innermost loops of a tiled kernel: a tile of accumulators that stays in registers for a whole reduction.
// There is one alternative for each VectorDim. This base class holds what they share.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "generators/common/halide_types.h"
#include "schedules/common/kernel_config.h"
#include "schedules/common/rejection.h"
#include "schedules/cost/workload.h"

namespace convc {

struct Reduction;

/// Interleaving or deinterleaving more vectors than this takes too many shuffles.
inline constexpr int max_interleaved_vectors = 16;

/// The cost of loading a vector of operands, relative to a broadcast.
inline const CostConstant vector_operand_factor("vector_operand_factor");

class Microkernel {
public:
    Microkernel(const Microkernel &) = delete;
    Microkernel &operator=(const Microkernel &) = delete;
    virtual ~Microkernel() = default;

    /// The weights of one reduction step, which are contiguous in the packed layout.
    const ChannelBlock panel;
    /// The register tile's extent along x.
    const int tile_width;

    virtual Rejection check_legality() const;

    // The reduction.
    int get_panel_width() const { return panel.groups * panel.filters; }
    int get_partial_sum_count() const { return panel.channels / config.plan.dot; }
    virtual int get_reduction_channel_count() const { return config.layer.group_channels(); }
    virtual AxisTiling get_reduction_columns() const { return config.geometry.columns; }
    int get_channel_step_count() const { return ceil_div(get_reduction_channel_count(), panel.channels); }
    /// The steps of one register tile's reduction, averaged over the points.
    double get_step_count() const;
    /// The steps in one iteration of the loop over channels.
    virtual int get_steps_per_iteration() const { return 1; }
    virtual int get_max_prefetches_per_iteration() const { return INT32_MAX; }
    /// With i8 weights: the bound of one partial sum.
    double get_max_integer_sum() const;

    // The operands.
    /// Whether they are read from rows in which the width and the channels are one contiguous dimension.
    virtual bool reads_fused_rows() const { return false; }
    /// How many elements of such a row x counts for each pixel.
    virtual int get_elements_per_pixel() const { return 1; }
    /// If the operands of neighbouring lanes are this many elements apart, packing deinterleaves them.
    virtual int get_plane_count() const { return 1; }
    /// The consecutive channels that one load reads.
    virtual int get_channels_per_load() const { return panel.channels; }

    // The packed weights.
    virtual int get_packed_group_count() const { return round_up(config.layer.groups, config.geometry.slice.groups); }
    virtual int get_packed_channel_count() const { return round_up(get_reduction_channel_count(), panel.channels); }
    virtual int get_interleaved_group_count() const { return panel.groups; }
    /// The packed group, relative to the slice, whose weights the variables g and x use.
    virtual Halide::Expr get_weight_group() const;
    virtual Halide::Expr get_user_group(const Halide::Expr &packed_group) const;

    // The results.
    /// The filters, over all groups, that one pass of the epilogue handles.
    virtual int get_epilogue_filter_count() const;

    // The register tile.
    int get_accumulator_count() const { return get_pixel_vector_count() * config.plan.register_filters; }
    virtual int count_registers() const;
    virtual int get_max_register_filters() const;
    /// What a slice is a multiple of, and the largest useful slice.
    virtual std::pair<int, int> get_slice_range() const;

    // The schedule.
    void schedule(const Reduction &reduction, const Halide::LoopLevel &sums_level, bool keeps_sums_in_registers) const;
    /// Vectorizes a stage over (p, k, g, x) like the accumulators. Returns the vector loops, innermost first.
    virtual std::vector<Halide::VarOrRVar> vectorize_stage(Halide::Stage stage) const = 0;
    /// Makes the vector dimension the innermost in the storage of such a Func.
    virtual void order_storage(Halide::Func &func) const = 0;

    /// The cycles of all register tiles, with every operand in L1.
    double estimate_cycles(const Workload &workload) const;

protected:
    Microkernel(const KernelConfig &config, const ChannelBlock &panel, int tile_width)
        : panel(panel), tile_width(tile_width), config(config) {}

    int get_pixel_vector_count() const { return config.plan.register_rows * config.plan.register_columns; }
    /// The registers that hold a product before it is added.
    int get_product_register_count() const;
    /// Whether an unrolled window extends along the rows instead of the columns.
    virtual bool unrolls_rows() const { return false; }
    /// Whether the loop over the register tile's pixels is outside that over its filters.
    virtual bool keeps_weights_in_registers() const;
    /// Schedules the loop over channels of one update. Returns the loops that are unrolled outside the register tile.
    virtual std::vector<Halide::VarOrRVar> schedule_channel_loop(const Reduction &reduction, int update_index) const;

    /// The instructions of one reduction step, which loads `operand_count` vectors or scalars.
    virtual InstructionMix count_step_instructions(const Workload &workload, double operand_count) const;
    virtual double estimate_step_cycles(const Workload &workload, const InstructionMix &step) const;
    /// For an unpacked input: the scalar instructions of each load's predicate, and the relative cost of conflict
    /// misses.
    virtual double count_predicate_instructions(const Workload &workload) const;
    virtual double estimate_conflict_ratio(const Workload &workload) const;
    /// The fraction of register tiles that touch the left or right boundary, and optionally the top or bottom.
    double get_boundary_tile_fraction(const Workload &workload, bool includes_rows) const;
    /// How far `pixel_count` pixels, `stride` apart, overfill the L1 sets that they map to.
    double get_set_pressure(const Workload &workload, double pixel_count, int stride) const;

    const KernelConfig &config;

private:
    const AxisTiling &get_window_axis() const {
        return unrolls_rows() ? config.geometry.rows : config.geometry.columns;
    }
    int get_window_output_count() const {
        return unrolls_rows() ? config.plan.register_rows : config.plan.register_columns;
    }
    int get_group_vector_count() const { return ceil_div(panel.groups, config.vector_width); }
    /// An unrolled window keeps either a line of weights and a window of inputs, or one weight and all inputs.
    int count_weight_stationary_registers() const;
    int count_input_stationary_registers() const;
    bool is_weight_stationary() const {
        return count_weight_stationary_registers() <= count_input_stationary_registers();
    }
    std::vector<Halide::VarOrRVar> get_multiply_order(const Reduction &reduction, int update_index) const;
    double get_unskipped_row_fraction() const;
};

std::unique_ptr<Microkernel> select_microkernel(const KernelConfig &config);

std::unique_ptr<Microkernel> make_group_microkernel(const KernelConfig &config);
std::unique_ptr<Microkernel> make_pixel_microkernel(const KernelConfig &config);
std::unique_ptr<Microkernel> make_channel_microkernel(const KernelConfig &config);

}  // namespace convc
