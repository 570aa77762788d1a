#include "codegen/passes/size_hoisting.h"

#include <map>

namespace convc {
namespace {

using namespace Halide;
using namespace Halide::Internal;

class CollectSizeLoads : public IRMutator {
public:
    std::map<std::string, Expr> loads;

private:
    using IRMutator::visit;

    Expr visit(const Load *load) override {
        const auto index = load->name == "sizes" && load->type.is_scalar() ? as_const_int(load->index) : std::nullopt;
        if (!index) return IRMutator::visit(load);
        const std::string name = "size" + std::to_string(*index);
        loads.emplace(name, load);
        return Variable::make(load->type, name);
    }
};

}  // namespace

Stmt hoist_size_loads(const Stmt &body) {
    CollectSizeLoads pass;
    Stmt result = pass.mutate(body);
    for (const auto &[name, load] : pass.loads) result = LetStmt::make(name, load, result);
    return result;
}

}  // namespace convc
