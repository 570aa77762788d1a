// The sum over channels and kernel segments that every algorithm has at its core, and that a microkernel schedules.
#pragma once

#include <Halide.h>

#include <vector>

#include "generators/common/arithmetic.h"
#include "generators/common/axis_tiling.h"
#include "generators/common/variables.h"

namespace convc {

struct ReductionShape {
    Arithmetic arithmetic;
    AxisTiling rows, columns;
    int channel_count;
    /// The channels are distributed over this many partial sums p, which the caller adds up.
    int partial_sum_count = 1;
    /// The group whose weights and bias apply.
    Halide::Expr weight_group = vars::g;

    /// x counts the channels of one dot-product instruction, y the steps through the channels, and z and w the
    /// kernel's segments along columns and rows.
    Halide::RDom make_domain() const {
        return Halide::RDom({{0, arithmetic.dot},
                             {0, ceil_div(channel_count, partial_sum_count * arithmetic.dot)},
                             {0, columns.get_segment_count()},
                             {0, rows.get_segment_count()}},
                            "step");
    }

    Halide::Expr get_channel(const Halide::RDom &r) const {
        return r.y * (partial_sum_count * arithmetic.dot) + vars::p * arithmetic.dot + r.x;
    }
};

struct Reduction {
    /// (p, k, g, x, y, n, b, a), where b and a count the interpolation points of all phases.
    Halide::Func accumulators;
    /// The domain of each update of `accumulators`, as ReductionShape::make_domain orders it.
    std::vector<Halide::RDom> domains;
    /// The Func over c, x and y that multiplies the weights.
    Halide::Func operands;
    /// A function of one accumulator, with the same dimensions. Later stages read this.
    Halide::Func sums;
};

}  // namespace convc
