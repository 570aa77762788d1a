// The types that a kernel multiplies and accumulates. In each step, a lane of an accumulator consumes 32 bits of
// operands and 32 bits of weights:
//
//     weight_type   dot   operands                    weights   accumulators
//     f32, bf16     1     f32                         f32       f32
//     bf16          2     bf16                        bf16      f32
//     i8            1     f32: input - zero point     f32       f32, which is exact while sums stay under 2^24
//     i8            2     i16: input - zero point     i16       i32
//     i8            4     8 bits: input               i8        i32, followed by zero-point compensation
#pragma once

#include "generators/common/halide_types.h"
#include "spec/layer.h"

namespace convc {

struct MemoryAccess;

struct Arithmetic {
    const Layer &layer;
    int dot = 1;                       // the input channels that one instruction sums in a lane
    bool has_signed_byte_dot = false;  // whether the operands of dot=4 are signed
    bool has_f16_conversion = false;

    /// An input element as an operand. Where a predicate is false, it is the value of the padding.
    Halide::Expr load_operand(const MemoryAccess &access) const;
    /// Whether operands are rounded to bf16 when they are loaded.
    bool rounds_input() const;

    /// Whether the input tensor already has the type of the operands.
    bool is_input_unconverted() const;

    /// From a double to the type of the packed weights.
    Halide::Expr convert_to_packed_weight(const Halide::Expr &weight) const;
    Halide::Expr load_packed_weight(const Halide::Expr &index) const;

    Halide::Expr get_zero_accumulator() const;
    Halide::Expr multiply(const Halide::Expr &operand, const Halide::Expr &weight) const;

    /// With i8 weights: the value of an operand whose input is at the zero point.
    int get_operand_zero_point() const;
    /// With i8 weights: the input of the activation. `offset` is the bias minus the zero-point compensation.
    Halide::Expr dequantize(const Halide::Expr &sum, const Halide::Expr &offset, const Halide::Expr &scale) const;
};

}  // namespace convc
