// Shape inference at run time: computes the sizes, strides and block loops of one call from a layer's dynamic sizes.
#pragma once

#include "runtime/geometry.h"
#include "runtime/sizes.h"
#include "runtime/strided_region.h"
#include "runtime/tile_scheduler.h"

namespace convc {

struct TensorFormat {
    int element_bytes;  // 0 for the residual of a layer that has none
    Pitches pitches;
};

struct LayerShape {
    int batch;  // or dynamic_size
    Axis rows, columns;
    int channels, filters;
    bool transposed;
    Layout layout;
    TensorFormat input, residual, output;
};

struct CallShape {
    int64_t sizes[size_count];
    BlockLoops loops;
    StridedRegion input, residual, output;
};

/// Whether the layer has no dynamic size or pitch.
bool is_static_shape(const LayerShape &layer);

/// `axis` is the layer's rows or columns. Returns 0 if `input` is too small or too large.
int compute_output_size(const LayerShape &layer, Axis axis, int input);

/// Writes `call`. Returns false if a size or a pitch is too small or too large.
bool resolve_call_shape(const LayerShape &layer, const DynamicSizes &sizes, const Grid &grid, CallShape &call);

}  // namespace convc
