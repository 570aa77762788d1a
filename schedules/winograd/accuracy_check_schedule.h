// The schedule, the packed layout and the cost of Winograd's accuracy check.
#pragma once

#include "generators/winograd/accuracy_check.h"
#include "schedules/common/pipeline.h"
#include "schedules/microkernel/microkernel.h"

namespace convc {

class AccuracyCheckSchedule {
public:
    /// The norms start `packed_offset` floats into the packed weights.
    AccuracyCheckSchedule(const KernelConfig &config, const Microkernel &microkernel, int64_t packed_offset);

    /// A multiple of a cache line.
    int64_t get_norm_floats() const;
    /// Returns the root of the stages that pack the norms.
    Halide::Expr define_pack() const;
    /// The pipeline stores the fallback flag.
    BlockPipeline define_check(const BlockOrigin &origin, CheckPrecision precision) const;
    /// The cycles of the coarse check over all blocks.
    double estimate_cycles(const Workload &workload) const;

private:
    /// `row` is 0 for the allowances, and then counts channels and polyphase classes.
    Halide::Expr locate_norm(const Halide::Expr &slice, const Halide::Expr &filter, const Halide::Expr &row) const;
    Halide::Expr get_norm_row(const Halide::Expr &channel, const Halide::Expr &column_class,
                              const Halide::Expr &row_class) const;
    int get_norm_row_count() const;
    int get_probed_extent(CheckPrecision precision) const;
    void schedule_channel_scan(AccuracyCheck &check, CheckPrecision precision) const;
    void schedule_row_scan(AccuracyCheck &check, CheckPrecision precision) const;
    void schedule_filters(AccuracyCheck &check) const;

    const KernelConfig &config_;
    int partial_sum_count_;
    int64_t packed_offset_;
    ScanAxis rows_, columns_;
    /// Vectors run along the channels of NHWC pixels, unless those are too few. Otherwise they run along a row.
    bool scans_rows_;
    int fused_channel_count_;
    int channel_width_, row_width_;
    /// Several vectors of filters are summed together, so that their additions do not wait for each other.
    int filter_width_;
};

}  // namespace convc
