// How the accuracy check divides one axis of a block's input.
//
// A stride splits the inputs and the taps into polyphase classes: the taps of class j meet only the inputs of class j.
// Within a class, the inputs are grouped into cells of about one tile, over which the check averages their energy.
#pragma once

#include "generators/common/axis_tiling.h"

namespace convc {

struct ScanAxis {
    ScanAxis(const AxisTiling &tiling, int tile_count)
        : tiling(tiling), output_count(tiling.get_output_extent(tile_count) / tiling.phases),
          class_step(tiling.stride / std::gcd(tiling.stride, tiling.dilation)),
          class_count(std::min(class_step, tiling.kernel)),
          dilation(tiling.dilation / std::gcd(tiling.stride, tiling.dilation)),
          interleave_count(std::min(dilation, tile_count)) {
        // A transform also reads the inputs under the zero taps that fill up the last segment. With several classes
        // and a dilation, the last window ends up to one step after the last tap of a class.
        const int tap_count = tiling.is_transformed() ? ceil_div(tiling.get_segment_count(), class_step) * tiling.taps
                                                      : get_taps_per_class();
        const int input_count =
            ceil_div(output_count, dilation) + tap_count - 1 + (class_count > 1 && dilation > 1 ? 1 : 0);
        constexpr int max_untransformed_cell_length = 3;
        const int max_length =
            tiling.is_transformed() ? tiling.tile : std::min(tap_count, max_untransformed_cell_length);
        cell_count = ceil_div(input_count, max_length) * interleave_count;
        cell_length = ceil_div(input_count, ceil_div(input_count, max_length));
    }

    AxisTiling tiling;
    int output_count;             // of one phase
    int class_step, class_count;  // tap t is in class t % class_step
    int dilation;                 // within a class
    int interleave_count;         // with dilation, this many cells interleave
    int cell_length, cell_count;

    int get_taps_per_class() const { return ceil_div(tiling.kernel, class_step); }

    /// The block-relative index of input `offset` of a cell.
    template <class Index>
    Index get_input(const Index &class_index, const Index &cell, const Index &offset) const {
        const Index first = cell % interleave_count + cell / interleave_count * (dilation * cell_length);
        return (first + offset * dilation) * tiling.stride + class_index * tiling.dilation;
    }
};

}  // namespace convc
