// The properties of an instruction set (ISA): one row of runtime/isa_table.h.
#pragma once

#include <stdint.h>

namespace convc {

/// The type of the input bytes that the instruction for a 4-element dot product with i8 weights takes, if there is one.
enum class ByteDot { none, unsigned_operands, signed_operands };

/// `String` is std::string_view in the compiler, and `const char *` in the runtime, which does not use the C++ standard
/// library.
template <typename String>
struct BasicIsa {
    String name;                 // "x86-64-avx2"
    String arch;                 // "x86-64"
    uint32_t required_features;  // the mask of cpu_feature bits that the runtime checks
    String halide_arch, halide_features;
    int vector_width;  // floats per vector
    int registers;     // the number of vector registers
    bool fused_multiply_add = false, has_f16_conversion = false;
    bool masked_loads = false, masked_stores = false;
    bool multiplies_by_lane = false;  // a multiplication can broadcast one lane of a register operand
    String generic_cpu;               // the CPU model to plan for if the user specifies none
    ByteDot byte_dot = ByteDot::none;
    bool bfloat_dot = false;
    String dot_features = "";  // NOLINT(readability-redundant-string-init): Halide features for plans with dot > 1
};

}  // namespace convc
