#include "codegen/passes/workspace_allocation.h"

#include "codegen/passes/predicated_access.h"
#include "runtime/kernel.h"

namespace convc {
namespace {

using namespace Halide;
using namespace Halide::Internal;

class AllocateInWorkspace : public IRMutator {
public:
    int64_t bytes = 0;

private:
    using IRMutator::visit;

    Stmt visit(const Allocate *allocation) override {
        if (allocation->memory_type != MemoryType::Heap) return IRMutator::visit(allocation);
        int64_t element_count = 1;
        for (const Expr &extent : allocation->extents) {
            const auto constant = as_const_int(extent);
            if (!constant) throw std::logic_error("the size of " + allocation->name + " is not constant");
            element_count *= *constant;
        }
        const int64_t offset = (bytes + cache_line_bytes - 1) / cache_line_bytes * cache_line_bytes;
        bytes = offset + (element_count + allocation->padding) * allocation->type.bytes();
        const ScopedBinding<> binding(moved_, allocation->name);
        return LetStmt::make(allocation->name, offset_pointer("workspace", Expr(offset)), mutate(allocation->body));
    }

    Stmt visit(const Free *free) override { return moved_.contains(free->name) ? Evaluate::make(0) : free; }

    Scope<> moved_;
};

}  // namespace

WorkspaceAllocation allocate_in_workspace(const Stmt &body, int64_t reserved_bytes) {
    AllocateInWorkspace pass;
    pass.bytes = reserved_bytes;
    const Stmt result = pass.mutate(body);
    return {result, pass.bytes};
}

}  // namespace convc
