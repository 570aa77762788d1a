// The adapter between the user's tensors and the Funcs of one block. It is the only code that knows layouts, pitches,
// borders and which sizes are dynamic.
#pragma once

#include <Halide.h>

#include "generators/common/arithmetic.h"
#include "generators/common/block_geometry.h"
#include "generators/common/intrinsics.h"

namespace convc {

/// Rows and columns are relative to the block's first output, or to the first input that it reads.
struct Coordinates {
    Halide::Expr channel, column, row, image;
};

/// The arguments of ComputeBlock that select the block.
struct BlockOrigin {
    Halide::Expr image, row, column, slice;
};

/// One axis of a block, in the coordinates of the tensors.
struct BlockAxis {
    Halide::Expr input_size, output_size;
    Halide::Expr first_input, first_output;
    /// No window contains the inputs from here on. They read as 0, so that they add no rounding error to a transform.
    Halide::Expr window_end;
    Halide::Expr input_end;  // min(window_end, input_size)

    /// How many of the block's first `extent` outputs lie before the end of the tensor.
    Halide::Expr count_valid_outputs(int extent) const;
    /// Whether the block-relative `index` lies outside the zero padding.
    Halide::Expr has_input(const Halide::Expr &index) const;
};

/// The predicates of an input load that the caller makes unnecessary.
struct OmittedChecks {
    bool rows = false, columns_and_channels = false;
};

/// How an input Func is laid out for vectors that run along a row.
struct RowVectors {
    /// If true, u is column * channels + channel and c is 0.
    bool fuses_channels = false;
    /// If false, all columns outside the tensor read as 0, whatever the border.
    bool applies_border = false;
};

class BlockTensors {
public:
    BlockTensors(const BlockGeometry &geometry, const Arithmetic &arithmetic, const BlockOrigin &origin);

    BlockAxis rows, columns;
    Halide::Expr slice, first_group, first_filter;  // first_filter is relative to its group
    Halide::Expr valid_image_count;

    Halide::Expr get_first_output_channel() const;

    /// The padded input (c, u, y, n), with c relative to the slice, for scalars and for vectors along the channels.
    Halide::Func define_input(OmittedChecks omitted = {}) const;
    /// The same for vectors along a row.
    Halide::Func define_input_rows(RowVectors vectors) const;
    /// One element of the padded input, or 0 where `lane_predicate` is false. The channel counts over all groups.
    Halide::Expr load_input(const Coordinates &element, const Halide::Expr &lane_predicate) const;

    /// The input in the tensor's own rows, columns and channels, as a float, and 0 outside the tensor. `lane_offset`
    /// advances along the innermost axis in memory.
    Halide::Expr load_unpadded_input(const Coordinates &element, const Halide::Expr &lane_offset) const;

    /// An element of the output or the residual. Its channel counts over all groups.
    MemoryAccess locate_output(Tensor tensor, const Coordinates &element) const;
    /// The same for vectors along a row: `element.column` is column * channels_per_pixel + channel.
    MemoryAccess locate_output_in_row(Tensor tensor, const Coordinates &element, int channels_per_pixel) const;

    /// An element of the block that the tile scheduler most likely runs next. It may lie outside the tensor.
    MemoryAccess locate_in_next_block(Tensor tensor, const Coordinates &element) const;

private:
    /// The column counts from the pixel `row_origin`, in elements if `column_is_offset` and otherwise in pixels.
    MemoryAccess locate(Tensor tensor, const Coordinates &absolute, bool column_is_offset = false,
                        const Halide::Expr &row_origin = 0) const;
    Halide::Expr get_row_origin(Tensor tensor, const Halide::Expr &first_column, int elements_per_pixel) const;
    MemoryAccess locate_input(const Coordinates &element, OmittedChecks omitted = {}) const;
    bool has_32_bit_indices(Tensor tensor) const;
    Halide::Expr has_input(const BlockAxis &axis, const AxisTiling &tiling, const Halide::Expr &index) const;
    Halide::Expr has_output_channel(const Halide::Expr &channel) const;
    Halide::Expr get_input_row(const Halide::Expr &row) const;

    const BlockGeometry &geometry_;
    const Layer &layer_;
    const Arithmetic &arithmetic_;
    Halide::Expr batch_, first_image_;
};

/// Whether `condition`, a function of the variable n, holds for one of the block's valid images.
Halide::Expr is_true_for_any_image(const BlockGeometry &geometry, const BlockTensors &tensors,
                                   const Halide::Expr &condition);

}  // namespace convc
