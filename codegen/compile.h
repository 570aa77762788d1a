// Compiles a plan to machine code. The emitter, the tuner, the commands and the tests all build kernels here.
// An error in Halide is an internal error of convc, and is thrown as std::runtime_error.
#pragma once

#include <memory>
#include <string>

#include "planner/search.h"
#include "runtime/kernel.h"

namespace convc {

enum class OperatingSystem { gnu_linux, android, macos, windows };

/// A position-independent object file that defines `<symbol>_pack` and `<symbol>_compute`, and needs at most the C
/// library. The same arguments give the same bytes.
struct KernelObject {
    KernelInfo shape;
    std::string bytes;
};
KernelObject compile_to_object(const Problem &problem, const Plan &plan, const std::string &symbol,
                               OperatingSystem system);

/// The code is valid while the pointer lives. This machine must support the instruction set.
std::shared_ptr<const Kernel> jit_compile(const Problem &problem, const Plan &plan);

/// For tests. The kernel checks the bounds that its schedule promises, and aborts if one does not hold. Halide's
/// simplifier relies on them either way.
std::shared_ptr<const Kernel> jit_compile_with_assertions(const Problem &problem, const Plan &plan);

/// The grid and the sizes, without generating code.
KernelInfo get_kernel_info(const Problem &problem, const Plan &plan);

std::string format_loop_nest(const Problem &problem, const Plan &plan);
std::string format_assembly(const Problem &problem, const Plan &plan);

}  // namespace convc
