#include "codegen/passes/loop_versioning.h"

#include <algorithm>
#include <utility>

#include "codegen/passes/access_mutator.h"
#include "codegen/passes/predicated_access.h"
#include "codegen/passes/tag_matching.h"
#include "schedules/common/kernel_config.h"

namespace convc {
namespace {

using namespace Halide;
using namespace Halide::Internal;

/// Removes the predicates of a statement's accesses, and collects the preconditions under which they are all true.
class RemovePredicates : public AccessMutator {
public:
    std::vector<Expr> requirements;
    int predicate_cost = 0;

private:
    using AccessMutator::visit;

    template <class LetOrLetStmt>
    auto visit_let(const LetOrLetStmt *let) -> decltype(let->body) {
        const Expr value = mutate(let->value);
        const ScopedBinding<Expr> binding(lets_, let->name, value);
        return LetOrLetStmt::make(let->name, value, mutate(let->body));
    }
    Expr visit(const Let *let) override { return visit_let(let); }
    Stmt visit(const LetStmt *let) override { return visit_let(let); }

    Stmt visit(const For *loop) override {
        const Interval first = bounds_of_expr_in_scope(substitute_lets(loop->min, lets_), loops_);
        const Interval last = bounds_of_expr_in_scope(substitute_lets(loop->min + loop->extent - 1, lets_), loops_);
        const ScopedBinding<Interval> binding(loops_, loop->name, Interval(first.min, last.max));
        return IRMutator::visit(loop);
    }

    Expr visit(const Call *call) override {
        if (call->name != intrinsic::fast_path) return AccessMutator::visit(call);
        Expr condition = call->args[0];
        return remove_predicate(condition) ? mutate(call->args[1]) : call;
    }

    void rewrite(Expr & /*index*/, Expr &uniform_predicate, Expr &lane_predicate) override {
        const bool outer = remove_predicate(uniform_predicate), inner = remove_predicate(lane_predicate);
        predicate_cost += (outer ? 1 : 0) + (inner ? 3 : 0);  // A mask takes several instructions.
    }

    bool remove_predicate(Expr &predicate) {
        if (is_const(predicate)) return false;
        const Expr whole = test_all_lanes(substitute_lets(predicate, lets_));
        const Expr requirement = simplify(and_condition_over_domain(whole, loops_));
        if (is_const_zero(requirement)) return false;
        if (std::ranges::none_of(requirements, [&](const Expr &known) { return equal(known, requirement); }))
            requirements.push_back(requirement);
        predicate = const_true(predicate.type().lanes());
        return true;
    }

    Scope<Expr> lets_;
    Scope<Interval> loops_;
};

Stmt add_interior_version(const Stmt &body) {
    RemovePredicates removed;
    const Stmt interior = removed.mutate(body);
    if (removed.predicate_cost <= max_unversioned_predicates) return body;
    Expr inside = const_true();
    for (const Expr &requirement : removed.requirements) inside = inside && requirement;
    return IfThenElse::make(simplify(inside), interior, body);
}

/// Versions each register tile as a whole, with its stores if its sums stay in registers, and each other innermost
/// loop.
class VersionLoops : public IRMutator {
public:
    explicit VersionLoops(const LoopVersioning &versioning) : versioning_(versioning) {}
    int match_count = 0;

private:
    using IRMutator::visit;

    Stmt visit(const Allocate *allocation) override {
        if (!versioning_.register_sums || allocation->name != versioning_.register_sums->name)
            return IRMutator::visit(allocation);
        ++match_count;
        has_inner_loop_ = true;
        return add_interior_version(allocation);
    }

    Stmt visit(const ProducerConsumer *stage) override {
        if (!stage->is_producer || stage->name != versioning_.register_tile.name) return IRMutator::visit(stage);
        if (!versioning_.register_sums) ++match_count;
        has_inner_loop_ = true;
        return ProducerConsumer::make_produce(stage->name, add_interior_version(stage->body));
    }

    Stmt visit(const For *loop) override {
        has_inner_loop_ = false;
        const Stmt body = mutate(loop->body);
        const bool innermost = !std::exchange(has_inner_loop_, true);
        return For::make(loop->name, loop->min, loop->extent, loop->for_type, loop->partition_policy, loop->device_api,
                         innermost ? add_interior_version(body) : body);
    }

    const LoopVersioning &versioning_;
    bool has_inner_loop_ = false;
};

}  // namespace

Stmt version_loops(const Stmt &body, const LoopVersioning &versioning) {
    VersionLoops pass(versioning);
    Stmt result = pass.mutate(body);
    require_tag_match(pass.match_count, "loop versioning",
                      versioning.register_sums.value_or(versioning.register_tile).name);
    return result;
}

}  // namespace convc
