// The compiler's view of the instruction-set table in runtime/isa_table.h. Schedules query an ISA's properties, never
// its name.
#pragma once

#include <span>
#include <string_view>

#include "runtime/isa.h"

namespace convc {

using Isa = BasicIsa<std::string_view>;

/// Within an architecture, ordered from the oldest to the newest.
std::span<const Isa> get_all_isas();

/// For an unknown name, throws an InputError that lists the known ones.
const Isa &get_isa_by_name(std::string_view name);

/// The index by which the runtime identifies the instruction set.
int get_runtime_isa_index(const Isa &isa);

}  // namespace convc
