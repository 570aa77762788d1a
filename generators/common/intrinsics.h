// Operations that Halide's front end lacks. Each is an opaque call until codegen/passes/intrinsic_lowering.h replaces
// it, after vectorization.
//
// Kernels access memory through load() and store() instead of Halide buffers. A tensor's boundary is then a predicate
// on one access, which becomes a mask or a branch, and every stage keeps constant extents.
#pragma once

#include <Halide.h>

#include <string>
#include <vector>

namespace convc {

namespace intrinsic {
inline const std::string load_prefix = "convc_load.", store_prefix = "convc_store.";  // followed by the buffer's name
inline const std::string optimization_barrier = "convc_optimization_barrier", fast_path = "convc_fast_path";
}  // namespace intrinsic

/// An element of one of the kernel's pointer arguments.
struct MemoryAccess {
    std::string buffer_name;
    Halide::Expr index;
    /// The access executes if both are true. A predicate that is equal in all lanes lowers to a branch or an address
    /// select, and one that varies lowers to a mask.
    Halide::Expr uniform_predicate = Halide::cast<bool>(1), lane_predicate = Halide::cast<bool>(1);
};

/// A local integer that the kernel returns: 1 if the call took its accuracy fallback, and otherwise 0.
inline const std::string fallback_flag_name = "uses_fallback";

/// Returns 0 where a predicate is false.
Halide::Expr load(Halide::Type type, const MemoryAccess &access);

/// A load that Halide may hoist. Vector reductions accept no other kind.
Halide::Expr load_speculatively(Halide::Type type, const MemoryAccess &access);

/// A Func with this value stores it to `access` and has no allocation of its own. `dependency` is not evaluated; it
/// only orders the Funcs that it calls before the store.
Halide::Expr store(const MemoryAccess &access, const Halide::Expr &value, const Halide::Expr &dependency = 0);

/// Defines a scalar Func that stores `uses_fallback` to the fallback flag, and returns a call of it.
Halide::Expr store_fallback_flag(const Halide::Expr &uses_fallback);

/// Equal to `general`. Where `condition` holds in all lanes, the cheaper `fast` is evaluated instead.
Halide::Expr select_fast_path(const Halide::Expr &condition, const Halide::Expr &fast, const Halide::Expr &general);

/// Returns `value`, and keeps the simplifier from reassociating it, which would undo common subexpressions.
Halide::Expr add_barrier(const Halide::Expr &value);

/// A lowering pass that replaces each barrier with its value.
class BarrierRemoval : public Halide::Internal::IRMutator {
protected:
    using IRMutator::visit;
    Halide::Expr visit(const Halide::Internal::Call *call) override {
        return call->name == intrinsic::optimization_barrier ? mutate(call->args[0]) : IRMutator::visit(call);
    }
};

/// values[index]. It costs nothing once the loop over `index` is unrolled.
Halide::Expr select_by_index(const Halide::Expr &index, const std::vector<Halide::Expr> &values);

/// Calls `func` at the origin. A pipeline whose root contains the call computes `func` within its explicit bounds.
Halide::Expr call_at_origin(const Halide::Func &func);

}  // namespace convc
