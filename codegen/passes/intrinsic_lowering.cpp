#include "codegen/passes/intrinsic_lowering.h"

#include <set>

#include "codegen/passes/predicated_access.h"

namespace convc {
namespace {

using namespace Halide;
using namespace Halide::Internal;

class LowerIntrinsics : public BarrierRemoval {
public:
    explicit LowerIntrinsics(const Isa &isa) : isa_(isa) {}

private:
    using BarrierRemoval::visit;

    MemoryAccess lower_access(const Call *call, const std::string &prefix) {
        return {call->name.substr(prefix.size()), mutate(call->args[0]), mutate(call->args[1]), mutate(call->args[2])};
    }

    Expr visit(const Call *call) override {
        if (call->name.starts_with(intrinsic::load_prefix))
            return lower_load(call->type, lower_access(call, intrinsic::load_prefix), isa_);
        if (call->name != intrinsic::fast_path) return BarrierRemoval::visit(call);
        return Call::make(call->type, Call::if_then_else,
                          {test_all_lanes(mutate(call->args[0])), mutate(call->args[1]), mutate(call->args[2])},
                          Call::PureIntrinsic);
    }

    /// The result is undefined if `value` is no store. Halide splits a store whose index is divided by 2, 3 or 4 into
    /// that many, and interleaves them.
    Stmt lower_stores(const Expr &value) {
        if (const auto *interleaved = value.as<Shuffle>()) {
            std::vector<Stmt> stores;
            stores.reserve(interleaved->vectors.size());
            for (const Expr &part : interleaved->vectors) stores.push_back(lower_stores(part));
            return stores.front().defined() ? Block::make(stores) : Stmt();
        }
        const auto *call = value.as<Call>();
        if (call == nullptr || !call->name.starts_with(intrinsic::store_prefix)) return {};
        return lower_store(mutate(call->args[3]), lower_access(call, intrinsic::store_prefix), isa_);
    }

    Stmt visit(const Store *store) override {
        // Common subexpressions come between a Store node and the intrinsic.
        if (const auto *let = store->value.as<Let>())
            return mutate(LetStmt::make(
                let->name, let->value,
                Store::make(store->name, let->body, store->index, store->param, store->predicate, store->alignment)));
        Stmt lowered = lower_stores(store->value);
        if (!lowered.defined()) return BarrierRemoval::visit(store);
        unused_allocations_.insert(store->name);
        return lowered;
    }

    Stmt visit(const Allocate *allocation) override {
        Stmt lowered = BarrierRemoval::visit(allocation);
        return unused_allocations_.contains(allocation->name) ? lowered.as<Allocate>()->body : lowered;
    }

    /// A Free follows the last store to its allocation.
    Stmt visit(const Free *free) override {
        return unused_allocations_.contains(free->name) ? Evaluate::make(0) : free;
    }

    const Isa &isa_;
    std::set<std::string> unused_allocations_;
};

}  // namespace

Stmt lower_intrinsics_for_isa(const Stmt &body, const Isa &isa) { return LowerIntrinsics(isa).mutate(body); }

}  // namespace convc
