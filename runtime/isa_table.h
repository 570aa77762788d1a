// The table of instruction sets. The compiler generates code from it and the runtime dispatches on it, and both
// identify an instruction set by its index in the table.
#pragma once

#include <stdint.h>

#include "runtime/isa.h"

namespace convc {

namespace cpu_feature {
inline constexpr uint32_t sse3 = 1U << 0, ssse3 = 1U << 1, sse4_1 = 1U << 2, sse4_2 = 1U << 3, popcnt = 1U << 4;
inline constexpr uint32_t avx = 1U << 5, avx2 = 1U << 6, fma = 1U << 7, f16c = 1U << 8;
inline constexpr uint32_t bmi1 = 1U << 9, bmi2 = 1U << 10, lzcnt = 1U << 11, movbe = 1U << 12;
inline constexpr uint32_t avx512f = 1U << 13, avx512cd = 1U << 14, avx512bw = 1U << 15, avx512dq = 1U << 16;
inline constexpr uint32_t avx512vl = 1U << 17, avx512_vnni = 1U << 18, avx512_bf16 = 1U << 19;
/// The operating system preserves the AVX registers, or the AVX-512 registers, across context switches.
inline constexpr uint32_t os_saves_ymm = 1U << 20, os_saves_zmm = 1U << 21;
inline constexpr uint32_t neon = 1U << 22, neon_dot_product = 1U << 23;
}  // namespace cpu_feature

/// The required features of a row are all those that LLVM may use for its Halide target. Halide selects the LLVM CPU
/// penryn for sse41, haswell for avx2 and skylake-avx512 for avx512_skylake.
template <typename String>
struct IsaTable {
    using Row = BasicIsa<String>;

    static constexpr Row add_dot_products(Row base, String name, uint32_t required_features, ByteDot byte_dot,
                                          bool bfloat_dot, String halide_features) {
        base.name = name;
        base.required_features |= required_features;
        base.byte_dot = byte_dot;
        base.bfloat_dot = bfloat_dot;
        base.dot_features = halide_features;
        return base;
    }

    static constexpr Row sse4{
        .name = "x86-64-sse4",
        .arch = "x86-64",
        .required_features = cpu_feature::sse3 | cpu_feature::ssse3 | cpu_feature::sse4_1,
        .halide_arch = "x86-64",
        .halide_features = "sse41",
        .vector_width = 4,
        .registers = 16,
        .generic_cpu = "nehalem",
    };
    static constexpr Row avx2{
        .name = "x86-64-avx2",
        .arch = "x86-64",
        .required_features = sse4.required_features | cpu_feature::sse4_2 | cpu_feature::popcnt | cpu_feature::avx |
                             cpu_feature::avx2 | cpu_feature::fma | cpu_feature::f16c | cpu_feature::bmi1 |
                             cpu_feature::bmi2 | cpu_feature::lzcnt | cpu_feature::movbe | cpu_feature::os_saves_ymm,
        .halide_arch = "x86-64",
        .halide_features = "sse41-avx-f16c-fma-avx2",
        .vector_width = 8,
        .registers = 16,
        .fused_multiply_add = true,
        .has_f16_conversion = true,
        .masked_loads = true,
        .generic_cpu = "haswell",
    };
    static constexpr Row avx512{
        .name = "x86-64-avx512",
        .arch = "x86-64",
        .required_features = avx2.required_features | cpu_feature::avx512f | cpu_feature::avx512cd |
                             cpu_feature::avx512bw | cpu_feature::avx512dq | cpu_feature::avx512vl |
                             cpu_feature::os_saves_zmm,
        .halide_arch = "x86-64",
        .halide_features = "sse41-avx-f16c-fma-avx2-avx512-avx512_skylake",
        .vector_width = 16,
        .registers = 32,
        .fused_multiply_add = true,
        .has_f16_conversion = true,
        .masked_loads = true,
        .masked_stores = true,
        .generic_cpu = "skylake-server",
    };
    static constexpr Row neon{
        .name = "arm64-neon",
        .arch = "arm64",
        .required_features = cpu_feature::neon,
        .halide_arch = "arm-64",
        .halide_features = "",
        .vector_width = 4,
        .registers = 32,
        .fused_multiply_add = true,
        .multiplies_by_lane = true,
        .generic_cpu = "neoverse-n1",
    };

    /// Within an architecture, ordered from the oldest instruction set to the newest.
    static constexpr Row rows[] = {
        sse4,
        avx2,
        avx512,
        add_dot_products(avx512, "x86-64-avx512-vnni", cpu_feature::avx512_vnni, ByteDot::unsigned_operands, false,
                         "avx512_zen4"),
        add_dot_products(avx512, "x86-64-avx512-bf16", cpu_feature::avx512_vnni | cpu_feature::avx512_bf16,
                         ByteDot::unsigned_operands, true, "avx512_zen4"),
        neon,
        add_dot_products(neon, "arm64-dot", cpu_feature::neon_dot_product, ByteDot::signed_operands, false,
                         "arm_dot_prod"),
    };
};

}  // namespace convc
