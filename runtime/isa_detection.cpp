#include "runtime/isa_detection.h"

#include <stddef.h>
#include <stdint.h>

#include "runtime/isa_table.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(_WIN32)
#include <windows.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif
#if defined(__APPLE__)
#include <stdio.h>
#include <sys/sysctl.h>
#endif

namespace convc {
namespace {

/// Returns `feature` if bit `bit_index` of `value` is set, and otherwise 0.
[[maybe_unused]] constexpr uint32_t test_feature_bit(uint64_t value, int bit_index, uint32_t feature) {
    return (value >> bit_index & 1) != 0 ? feature : 0;
}

#if defined(__APPLE__)
bool read_sysctl_flag(const char *name) {
    int value = 0;
    size_t size = sizeof value;
    return sysctlbyname(name, &value, &size, nullptr, 0) == 0 && value != 0;
}
#endif

#if defined(__x86_64__)

#if defined(__APPLE__)
/// macOS sets the AVX-512 bits of XCR0 only after the thread has executed an AVX-512 instruction, so this queries the
/// kernel. Darwin before 21.3 (macOS 12.2) can corrupt the mask registers on return from a signal handler.
bool does_os_save_zmm(uint32_t /*xcr0*/) {
    char release[64] = {};
    size_t size = sizeof release - 1;
    int major_version = 0, minor_version = 0;
    return read_sysctl_flag("hw.optional.avx512f") && sysctlbyname("kern.osrelease", release, &size, nullptr, 0) == 0 &&
           sscanf(release, "%d.%d", &major_version, &minor_version) == 2 &&
           (major_version > 21 || (major_version == 21 && minor_version >= 3));
}
#else
bool does_os_save_zmm(uint32_t xcr0) {
    constexpr uint32_t zmm_state = 0xe0;  // opmask, ZMM_Hi256 and Hi16_ZMM
    return (xcr0 & zmm_state) == zmm_state;
}
#endif

uint32_t detect_os_features() {
    constexpr uint32_t ymm_state = 0x06;  // XMM and YMM
    uint32_t xcr0 = 0, xcr0_high = 0;
    __asm__ volatile("xgetbv" : "=a"(xcr0), "=d"(xcr0_high) : "c"(0));
    return ((xcr0 & ymm_state) == ymm_state ? cpu_feature::os_saves_ymm : 0) |
           (does_os_save_zmm(xcr0) ? cpu_feature::os_saves_zmm : 0);
}

uint32_t detect_features() {
    using namespace cpu_feature;
    uint32_t features = 0;
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    if (__get_cpuid(1, &eax, &ebx, &ecx, &edx)) {
        features |= test_feature_bit(ecx, 0, sse3) | test_feature_bit(ecx, 9, ssse3) |
                    test_feature_bit(ecx, 12, cpu_feature::fma) | test_feature_bit(ecx, 19, sse4_1) |
                    test_feature_bit(ecx, 20, sse4_2) | test_feature_bit(ecx, 22, movbe) |
                    test_feature_bit(ecx, 23, popcnt) | test_feature_bit(ecx, 28, avx) |
                    test_feature_bit(ecx, 29, f16c);
        if ((ecx & bit_OSXSAVE) != 0) features |= detect_os_features();
    }
    if (__get_cpuid(0x80000001, &eax, &ebx, &ecx, &edx)) features |= test_feature_bit(ecx, 5, lzcnt);
    if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) {
        features |= test_feature_bit(ebx, 3, bmi1) | test_feature_bit(ebx, 5, avx2) | test_feature_bit(ebx, 8, bmi2) |
                    test_feature_bit(ebx, 16, avx512f) | test_feature_bit(ebx, 17, avx512dq) |
                    test_feature_bit(ebx, 28, avx512cd) | test_feature_bit(ebx, 30, avx512bw) |
                    test_feature_bit(ebx, 31, avx512vl) | test_feature_bit(ecx, 11, avx512_vnni);
        if (eax >= 1 && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx))
            features |= test_feature_bit(eax, 5, avx512_bf16);
    }
    return features;
}

#elif defined(_WIN32)

uint32_t detect_features() {
    constexpr DWORD dot_product = 43;  // PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE, which older SDKs do not define
    return cpu_feature::neon | (IsProcessorFeaturePresent(dot_product) ? cpu_feature::neon_dot_product : 0);
}

#elif defined(__APPLE__)

uint32_t detect_features() {
    return cpu_feature::neon | (read_sysctl_flag("hw.optional.arm.FEAT_DotProd") ? cpu_feature::neon_dot_product : 0);
}

#else

uint32_t detect_features() {
    constexpr int asimd_bit = 1, asimddp_bit = 20;
    const uint64_t hwcap = getauxval(AT_HWCAP);
    return test_feature_bit(hwcap, asimd_bit, cpu_feature::neon) |
           test_feature_bit(hwcap, asimddp_bit, cpu_feature::neon_dot_product);
}

#endif

/// Returns a mask with one bit per row of the table.
uint32_t detect_isas() {
    const uint32_t features = detect_features();
    uint32_t isa_mask = 0, isa_bit = 1;
    for (const auto &isa : IsaTable<const char *>::rows) {
        if ((features & isa.required_features) == isa.required_features) isa_mask |= isa_bit;
        isa_bit <<= 1;
    }
    return isa_mask;
}

}  // namespace

bool cpu_supports_isa(int isa_index) {
    // A static with a dynamic initialiser would need the C++ runtime's guard functions. Racing threads store the same
    // value.
    constexpr uint32_t initialized_bit = 1U << 31;
    static uint32_t cached_isa_mask;
    uint32_t isa_mask = __atomic_load_n(&cached_isa_mask, __ATOMIC_RELAXED);
    if (isa_mask == 0) {
        isa_mask = detect_isas() | initialized_bit;
        __atomic_store_n(&cached_isa_mask, isa_mask, __ATOMIC_RELAXED);
    }
    return (isa_mask >> isa_index & 1) != 0;
}

}  // namespace convc
