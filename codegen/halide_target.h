// Selects the Halide target that a kernel is compiled for.
#pragma once

#include <functional>
#include <string>

#include <Halide.h>

#include "codegen/compile.h"

namespace convc {

/// The target for lowering, and for generating code without dot-product instructions.
Halide::Target make_halide_target(const Isa &isa, OperatingSystem system = OperatingSystem::gnu_linux);

/// Returns the assembly of a lowered kernel for a target.
using AssemblyGenerator = std::function<std::string(const Halide::Target &)>;

/// The target for generating code. It adds the ISA's dot-product features if the kernel `uses_dot_products` and they
/// introduce no instruction that the ISA lacks. Otherwise each dot product takes several instructions.
Halide::Target select_codegen_target(const Isa &isa, bool uses_dot_products, const AssemblyGenerator &generate_assembly,
                                     OperatingSystem system = OperatingSystem::gnu_linux);

}  // namespace convc
