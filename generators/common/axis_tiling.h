// Decomposes one axis of a convolution into dense, stride-1 problems of m outputs and r taps, F(m, r).
//
// - A tile is m outputs, `output_step` apart. With dilation that step exceeds 1, and neighbouring tiles interleave.
// - A segment is r taps, `tap_step` apart. Strides and long kernels give several, which act as more input channels.
// - A phase is one of the `phases` forward convolutions that a transposed one consists of. Their outputs interleave.
//
// With m = r = 1 every output is a tile and every tap is a segment, which is direct convolution.
// The index functions are templates because generators call them on Exprs and the planner on integers.
#pragma once

#include <algorithm>
#include <numeric>

#include "spec/layer.h"

namespace convc {

constexpr int ceil_div(int count, int divisor) { return (count + divisor - 1) / divisor; }
constexpr int round_up(int count, int multiple) { return ceil_div(count, multiple) * multiple; }

struct AxisTiling {
    AxisTiling(const Axis &axis, bool is_transposed, int tile = 1, int taps = 1)
        : tile(tile), taps(taps), phases(is_transposed ? axis.stride : 1), kernel(axis.kernel),
          stride(is_transposed ? 1 : axis.stride), dilation(axis.kernel == 1 ? 1 : axis.dilation),
          user_kernel(axis.kernel), is_flipped(is_transposed) {
        if (phases > 1) {  // Each phase meets the dilated taps at other offsets, so the gaps count as missing taps.
            kernel = ceil_div((axis.kernel - 1) * dilation + 1, phases);
            std::swap(tap_spacing, dilation);
        }
        if (is_transformed()) {
            output_step = dilation / std::gcd(stride, dilation);
            tap_step = stride / std::gcd(stride, dilation);
        }
    }

    int tile = 1, taps = 1;  // m and r
    int phases = 1;
    int kernel = 1, stride = 1, dilation = 1;  // of the forward convolution
    int output_step = 1, tap_step = 1;
    int user_kernel = 1;
    int tap_spacing = 1;  // the user's dilation, where phases > 1
    bool is_flipped = false;

    bool is_transformed() const { return tile > 1; }
    int get_point_count() const { return tile + taps - 1; }
    int get_segment_count() const { return count_segments_within(kernel); }
    /// The segments that have all r taps come first. The others contribute nothing at the point at infinity.
    int get_full_segment_count() const { return count_segments_within(std::max(0, kernel - (taps - 1) * tap_step)); }

    /// For one tile and one channel, over all phases.
    int get_multiply_count() const {
        if (!is_transformed()) return user_kernel;
        return phases * ((get_point_count() - 1) * get_segment_count() + get_full_segment_count());
    }

    /// The distance between consecutive inputs of a tile.
    int get_input_step() const { return tap_step * dilation; }
    /// Only inputs whose index is a multiple of this are read.
    int get_input_spacing() const { return kernel == 1 ? stride : std::gcd(stride, dilation); }
    int get_output_extent(int tile_count) const { return round_up(tile_count, output_step) * tile * phases; }
    int get_input_extent(int tile_count) const {
        return get_first_input(tile_count - 1, get_segment_count() - 1) + (get_point_count() - 1) * get_input_step() +
               1;
    }

    template <class Index>
    Index count_tiles(const Index &output_count) const {
        using std::min;
        const Index per_phase = (output_count + (phases - 1)) / phases;
        const int period = output_step * tile;
        if (output_step == 1) return (per_phase + (tile - 1)) / tile;
        // Halide would bound a remainder by its whole range, and so require tiles that are not computed.
        const Index period_count = per_phase / period;
        return period_count * output_step + min(per_phase - period_count * period, Index(output_step));
    }

    template <class Index>
    Index get_first_output(const Index &tile_index) const {
        return tile_index % output_step + tile_index / output_step * (output_step * tile);
    }

    template <class Index>
    Index get_first_tap(const Index &segment) const {
        return segment % tap_step + segment / tap_step * (tap_step * taps);
    }

    template <class Index>
    Index get_first_input(const Index &tile_index, const Index &segment) const {
        return get_first_output(tile_index) * stride + get_first_tap(segment) * dilation;
    }

    /// `index_in_tile` counts the tile's m outputs in the first phase, then those in the second, and so on.
    template <class Index>
    Index get_output_index(const Index &tile_index, const Index &index_in_tile) const {
        return (get_first_output(tile_index) + index_in_tile % tile * output_step) * phases + index_in_tile / tile;
    }

    /// The index in the user's kernel of a tap of the forward convolution. It is valid only if has_tap().
    template <class Index>
    Index get_user_tap(const Index &tap, const Index &phase) const {
        return is_flipped ? get_output_offset(tap, phase) / tap_spacing : tap;
    }

    template <class Index>
    auto has_tap(const Index &tap, const Index &phase) const {
        return tap < kernel && get_user_tap(tap, phase) < user_kernel &&
               get_output_offset(tap, phase) % tap_spacing == 0;
    }

    /// Whether the inputs of a tile's later segments are those of the first segments of later tiles.
    bool segments_alias_later_tiles() const { return is_transformed() && output_step == 1 && taps % tile == 0; }

private:
    int count_segments_within(int tap_count) const {
        const int period = tap_step * taps;
        return tap_count / period * tap_step + std::min(tap_step, tap_count % period);
    }

    template <class Index>
    Index get_output_offset(const Index &tap, const Index &phase) const {
        return phase + (kernel - 1 - tap) * phases;
    }
};

}  // namespace convc
