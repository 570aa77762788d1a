// Runs kernels of another architecture under qemu's user-mode emulation.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "emit/emitter.h"
#include "runtime/sizes.h"

namespace convc {

struct EmulatedRun {
    LibraryLayer layer;  // its name is not used
    std::span<const std::byte> weights, bias, scale, input, residual;
    std::span<std::byte> output;  // elements that the kernel does not write keep their values
    DynamicSizes sizes = {};
    std::string cpu = "max";  // the value of qemu's -cpu option
};

/// Builds one library and one program for all `runs`, which must have the same architecture, and runs it under qemu.
/// Returns the name of the instruction set that each run dispatched to.
std::vector<std::string> run_emulated(std::span<const EmulatedRun> runs);

}  // namespace convc
