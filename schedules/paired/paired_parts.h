// The microkernel and the input packing of paired products.
#pragma once

#include "generators/paired/paired.h"
#include "schedules/input/input_packing.h"
#include "schedules/microkernel/filter_microkernel.h"

namespace convc {

/// One iteration takes three channels, with two multiplies and two additions for each accumulator.
class PairedMicrokernel : public FilterMicrokernel {
public:
    explicit PairedMicrokernel(const KernelConfig &config) : FilterMicrokernel(config, false) {}

    int get_steps_per_iteration() const override { return paired_role_count; }
    /// With a second prefetch, LLVM copies every accumulator in each iteration.
    int get_max_prefetches_per_iteration() const override { return 1; }
    int get_packed_channel_count() const override { return round_up(config.layer.channels, paired_role_count); }
    /// Three vectors of weights for each filter vector, three broadcasts and two sums.
    int count_registers() const override {
        return get_accumulator_count() + paired_role_count * config.plan.register_filters + 5;
    }

protected:
    double estimate_step_cycles(const Workload &workload, const InstructionMix &step) const override;
};

/// Reads the block twice: once to measure each pixel, and once to copy it scaled. Its sizes are those of a plain copy.
class ScaledPixelPacking : public RowPacking {
public:
    using RowPacking::RowPacking;

    PairedPixels define_pixels(const BlockTensors &tensors) const;
    /// Computes a Func of (x, y, n) for the whole block, with x padded to whole vectors.
    Halide::Func &compute_for_pixels(Halide::Func &func) const;
    double estimate_cycles(const Workload &workload) const override;

private:
    int get_step_count() const { return ceil_div(config.layer.channels, paired_role_count); }
};

}  // namespace convc
