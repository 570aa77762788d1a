// The microkernel that is vectorized over output channels: an outer product of broadcast operands and vectors of
// weights, as in a GEMM. It suits most layers.
#pragma once

#include "schedules/microkernel/microkernel.h"

namespace convc {

class FilterMicrokernel : public Microkernel {
public:
    /// Without `may_use_vector_operands`, each operand is a scalar load from a buffer with channels innermost.
    explicit FilterMicrokernel(const KernelConfig &config, bool may_use_vector_operands = true);

    Rejection check_legality() const override;

    /// In a fused row, a row of taps with its channels is contiguous, and the reduction takes it as more channels.
    int get_reduction_channel_count() const override;
    AxisTiling get_reduction_columns() const override;
    int get_steps_per_iteration() const override { return multiplies_by_lane_ ? config.vector_width : 1; }
    bool reads_fused_rows() const override { return reads_fused_rows_; }
    int get_channels_per_load() const override {
        return multiplies_by_lane_ ? config.vector_width * config.plan.dot : panel.channels;
    }
    int count_registers() const override;
    int get_max_register_filters() const override;
    std::vector<Halide::VarOrRVar> vectorize_stage(Halide::Stage stage) const override;
    void order_storage(Halide::Func & /*func*/) const override {}

protected:
    bool keeps_weights_in_registers() const override {
        return !multiplies_by_lane_ && Microkernel::keeps_weights_in_registers();
    }
    std::vector<Halide::VarOrRVar> schedule_channel_loop(const Reduction &reduction, int update_index) const override;
    InstructionMix count_step_instructions(const Workload &workload, double operand_count) const override;
    double count_predicate_instructions(const Workload &workload) const override;
    double estimate_conflict_ratio(const Workload &workload) const override;

private:
    bool should_read_fused_rows() const;
    bool can_multiply_by_lane() const;

    bool reads_fused_rows_, fuses_taps_;
    /// Whether the operands of several steps are loaded as one vector, whose lanes multiply the weights one by one.
    bool multiplies_by_lane_;
};

/// The elements of a fused row from a tile's first column segment to the end of its last.
int get_segment_span(const BlockGeometry &geometry);

/// Whether an unpacked input needs no predicates on columns and no conversion. The last register tile of a row then
/// shifts inwards.
bool can_omit_column_checks(const KernelConfig &config);

}  // namespace convc
