// The base of the passes that rewrite the load and store intrinsics.
#pragma once

#include <Halide.h>

#include "generators/common/intrinsics.h"

namespace convc {

/// Passes the index and the predicates of each access intrinsic to rewrite().
class AccessMutator : public Halide::Internal::IRMutator {
protected:
    using IRMutator::visit;

    virtual void rewrite(Halide::Expr &index, Halide::Expr &uniform_predicate, Halide::Expr &lane_predicate) = 0;

    Halide::Expr visit(const Halide::Internal::Call *call) override {
        Halide::Expr mutated = IRMutator::visit(call);
        if (!call->name.starts_with(intrinsic::load_prefix) && !call->name.starts_with(intrinsic::store_prefix))
            return mutated;
        std::vector<Halide::Expr> arguments = mutated.as<Halide::Internal::Call>()->args;
        rewrite(arguments[0], arguments[1], arguments[2]);
        return Halide::Internal::Call::make(call->type, call->name, arguments, call->call_type);
    }
};

/// Replaces the variables of a scope by their values, recursively.
inline Halide::Expr substitute_lets(const Halide::Expr &value, const Halide::Internal::Scope<Halide::Expr> &values) {
    struct SubstituteLets : Halide::Internal::IRMutator {
        using IRMutator::visit;
        Halide::Expr visit(const Halide::Internal::Variable *variable) override {
            const Halide::Expr *value_in_scope = values->find(variable->name);
            return value_in_scope != nullptr ? mutate(*value_in_scope) : variable;
        }
        const Halide::Internal::Scope<Halide::Expr> *values = nullptr;
    } pass;
    pass.values = &values;
    return pass.mutate(value);
}

}  // namespace convc
