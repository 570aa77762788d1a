// Run-time detection of the instruction sets that both the CPU and the operating system support.
#pragma once

namespace convc {

/// `isa_index` indexes the table in runtime/isa_table.h. Returns false for an instruction set of another architecture.
bool cpu_supports_isa(int isa_index);

}  // namespace convc
