// The layout of a tiled kernel's packed weights. Packing writes through these functions and the kernel reads through
// them.
//
// First come the per-filter values, one row for each. Then come the weights, in the order in which the microkernel
// reads them. Groups, filters and channels are padded with zeros to whole slices and panels.
#pragma once

#include <cstdint>

#include "generators/common/halide_types.h"
#include "schedules/microkernel/microkernel.h"

namespace convc {

class WeightLayout {
public:
    /// Float kernels have a bias, followed by `extra_value_count` values of the algorithm's own. Quantized kernels have
    /// a scale, followed by the offsets.
    static constexpr int bias_row = 0, first_extra_row = 1, scale_row = 0, first_offset_row = 1;

    WeightLayout(const KernelConfig &config, const Microkernel &microkernel, int extra_value_count);

    const ChannelBlock padded;
    /// The axes as they are stored. Where most taps of a transposed axis's phases are missing, only the user's taps
    /// are.
    const AxisTiling rows, columns;
    /// 1, unless the zero-point compensation differs between the phases.
    const int offset_count;
    const int value_count;

    /// In floats.
    int64_t get_values_size() const { return get_value_row_size() * value_count; }
    int64_t get_weights_size() const;
    int64_t get_size() const { return get_values_size() + get_weights_size(); }

    /// The index of a per-filter value, in floats.
    Halide::Expr locate_value(const Halide::Expr &row, const Halide::Expr &filter, const Halide::Expr &group) const;
    /// The index of the weight (c, k, g, sx, sy, b, a), in elements of the packed type. b and a count the points of
    /// all phases.
    Halide::Expr locate_weight(const std::vector<Halide::Expr> &coordinates) const;

private:
    int64_t get_value_row_size() const;

    const KernelConfig &config_;
    ChannelBlock panel_;
    int interleaved_group_count_;
};

}  // namespace convc
