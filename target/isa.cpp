#include "target/isa.h"

#include "runtime/isa_table.h"
#include "target/find_by_name.h"

namespace convc {

std::span<const Isa> get_all_isas() { return IsaTable<std::string_view>::rows; }

const Isa &get_isa_by_name(std::string_view name) { return find_by_name(get_all_isas(), name, "target"); }

int get_runtime_isa_index(const Isa &isa) {
    return static_cast<int>(&get_isa_by_name(isa.name) - get_all_isas().data());
}

}  // namespace convc
