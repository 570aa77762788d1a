// Parses the value of --target into instruction sets, and decides which of them can run on the host.
#pragma once

#include <string_view>
#include <vector>

#include "spec/layer.h"
#include "target/cpu.h"
#include "target/isa.h"

namespace convc {

/// Whether the host CPU can run code for `isa` natively.
bool host_supports_isa(const Isa &isa);

/// The newest instruction set that the host supports.
const Isa &get_host_isa();

std::vector<std::string_view> get_arch_names();

/// Parses a comma-separated list of instruction sets, architectures and `host`. The result has no duplicates and is in
/// the order of get_all_isas(). Throws an InputError for an unknown name.
std::vector<Isa> parse_targets(std::string_view targets);

/// Throws an InputError if `isas` belong to more than one architecture.
void require_single_arch(const std::vector<Isa> &isas);

/// Whether the two differ only in instructions that the layer cannot use, such as dot products for f32 weights.
bool generate_same_code(const Isa &first, const Isa &second, const Layer &layer);

/// Whether code for `isa` runs natively or, if it is of another architecture, under qemu.
bool can_run_isa(const Isa &isa);

/// The instruction set that a library built for `isas` would dispatch to. Throws an InputError if there is none.
const Isa &select_runnable_isa(const std::vector<Isa> &isas);

/// Throws an InputError unless the host supports `isa`, because timings under an emulator are meaningless.
void require_timeable(const Isa &isa);

}  // namespace convc
