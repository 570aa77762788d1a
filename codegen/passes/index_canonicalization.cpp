#include "codegen/passes/index_canonicalization.h"

#include <algorithm>
#include <numeric>

#include "codegen/passes/access_mutator.h"

namespace convc {
namespace {

using namespace Halide;
using namespace Halide::Internal;

bool is_affine(const Expr &index) {
    const auto *shuffle = index.as<Shuffle>();
    return index.type().is_scalar() || index.as<Ramp>() != nullptr ||
           (shuffle != nullptr && shuffle->vectors.size() == 1 && shuffle->vectors[0].as<Ramp>() != nullptr);
}

/// Widens the terms of a sum instead of the sum, so that its constant terms become address displacements.
class WidenTerms : public IRMutator {
    using IRMutator::visit;
    Expr visit(const Cast *cast) override {
        if (cast->type != Int(64) || cast->value.type() != Int(32)) return cast;
        const auto widen = [&](const Expr &term) { return mutate(Cast::make(Int(64), term)); };
        if (const auto *sum = cast->value.as<Add>()) return widen(sum->a) + widen(sum->b);
        if (const auto *product = cast->value.as<Mul>()) return widen(product->a) * widen(product->b);
        return cast;
    }
};

class CanonicalizeIndices : public AccessMutator {
    using AccessMutator::visit;

    template <class LetOrLetStmt>
    auto visit_let(const LetOrLetStmt *let) -> decltype(let->body) {
        const Expr &value = let->value;
        const Type type = value.type();
        if (type.is_vector() &&
            (type.is_bool() || value.as<Broadcast>() != nullptr || (type.is_int() && is_affine(value)))) {
            // LLVM's CSE merges the copies again.
            const ScopedBinding<Expr> binding(inlined_, let->name, mutate(value));
            return mutate(let->body);
        }
        const ScopedBinding<Expr> binding(type.is_int() && is_pure(value), integers_, let->name,
                                          substitute_lets(value, inlined_));
        const ScopedBinding<Expr> offset(type == Int(64), offsets_, let->name, value);
        return IRMutator::visit(let);
    }
    Expr visit(const Let *let) override { return visit_let(let); }
    Stmt visit(const LetStmt *let) override { return visit_let(let); }

    Expr visit(const Variable *variable) override {
        const Expr *value = inlined_.find(variable->name);
        return value != nullptr ? *value : variable;
    }

    void rewrite(Expr &index, Expr & /*uniform_predicate*/, Expr & /*lane_predicate*/) override {
        if (!is_affine(index)) index = convert_to_ramp(index);
        if (index.type().bits() == 64) index = simplify(WidenTerms().mutate(substitute_lets(index, offsets_)));
    }

    /// The simplifier cannot handle a division of nested ramps, but it can handle each lane.
    Expr convert_to_ramp(const Expr &index) const {
        const Expr whole = lower_intrinsics(substitute_lets(index, integers_)),
                   first = simplify(extract_lane(whole, 0));
        std::vector<int> distances;
        for (int lane = 0; lane < index.type().lanes(); ++lane) {
            const auto distance = as_const_int(simplify(simplify(extract_lane(whole, lane)) - first));
            if (!distance || *distance < 0 || *distance >= index.type().lanes()) return index;
            distances.push_back(static_cast<int>(*distance));
        }
        const int span = std::ranges::max(distances) + 1;
        if (span == 1) return index;
        Expr ramp = Ramp::make(first, make_one(first.type()), span);
        return span == index.type().lanes() && std::ranges::is_sorted(distances) &&
                       std::ranges::adjacent_find(distances) == distances.end()
                   ? ramp
                   : Shuffle::make({ramp}, distances);
    }

    Scope<Expr> inlined_, integers_, offsets_;
};

}  // namespace

Stmt canonicalize_indices(const Stmt &body) { return CanonicalizeIndices().mutate(body); }

}  // namespace convc
