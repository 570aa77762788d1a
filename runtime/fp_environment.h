// Sets and restores the floating-point control register (MXCSR or FPCR) around kernel calls.
#pragma once

#include <stdint.h>

namespace convc {

/// Within its scope, this thread rounds to nearest, masks all exceptions and flushes denormals to zero. Results are
/// then independent of the caller's mode, and denormals cause no microcode assists.
class ScopedFpEnvironment {
public:
    ScopedFpEnvironment() : saved_mode(read_mode()) { write_mode(kernel_mode); }
    ScopedFpEnvironment(const ScopedFpEnvironment &) = delete;
    ScopedFpEnvironment &operator=(const ScopedFpEnvironment &) = delete;
    ~ScopedFpEnvironment() { write_mode(saved_mode); }

private:
#if defined(__x86_64__)
    using Mode = uint32_t;
    static constexpr Mode flush_to_zero = 0x8000, denormals_are_zero = 0x40, mask_all_exceptions = 0x1f80;
    // The inexact flag is already set in nearly every caller, and ldmxcsr is faster when it changes no status flag.
    static constexpr Mode inexact_flag = 0x20;
    static constexpr Mode kernel_mode = flush_to_zero | denormals_are_zero | mask_all_exceptions | inexact_flag;
    static Mode read_mode() {
        Mode mode = 0;
        __asm__ volatile("stmxcsr %0" : "=m"(mode));
        return mode;
    }
    static void write_mode(Mode mode) { __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory"); }
#else
    using Mode = uint64_t;
    static constexpr Mode kernel_mode = 1 << 24;  // only FPCR.FZ
    static Mode read_mode() {
        Mode mode = 0;
        __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
        return mode;
    }
    static void write_mode(Mode mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#endif
    Mode saved_mode;
};

}  // namespace convc
