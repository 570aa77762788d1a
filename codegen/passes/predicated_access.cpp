#include "codegen/passes/predicated_access.h"

namespace convc {
namespace {

using namespace Halide;
using namespace Halide::Internal;

/// A load whose predicate is false reads from a constant buffer of zeros of this size.
constexpr int zero_buffer_bytes = 64;

/// The predicates of an access, divided into a scalar one and one that varies by lane.
struct AccessPredicate {
    Expr uniform, varying;

    AccessPredicate(const MemoryAccess &access, int lanes) : uniform(const_true()), varying(const_true(lanes)) {
        const auto conjoin = [](const Expr &a, const Expr &b) {
            return is_const_one(a) ? b : is_const_one(b) ? a : a && b;
        };
        for (const Expr &condition : {access.uniform_predicate, access.lane_predicate}) {
            const auto *broadcast = condition.as<Broadcast>();
            if (condition.type().is_scalar() || (broadcast != nullptr && broadcast->value.type().is_scalar()))
                uniform = conjoin(uniform, broadcast != nullptr ? broadcast->value : condition);
            else
                varying = conjoin(varying, condition);
        }
    }
};

const Ramp *as_dense_ramp(const Expr &index) {
    const auto *ramp = index.as<Ramp>();
    return ramp != nullptr && ramp->base.type().is_scalar() && is_const_one(ramp->stride) ? ramp : nullptr;
}

/// Consecutive lanes of a vector. Comparisons of ramps keep their form, which the simplifier can reason about.
Expr slice_lanes(const Expr &vector, int first, int lanes) {
    const auto part = [&](const Expr &operand) { return slice_lanes(operand, first, lanes); };
    if (vector.type().is_scalar()) return vector;
    if (const auto *ramp = vector.as<Ramp>(); ramp != nullptr && ramp->base.type().is_scalar())
        return Ramp::make(ramp->base + first * ramp->stride, ramp->stride, lanes);
    if (const auto *broadcast = vector.as<Broadcast>(); broadcast != nullptr && broadcast->value.type().is_scalar())
        return Broadcast::make(broadcast->value, lanes);
    if (const auto *conjunction = vector.as<And>()) return part(conjunction->a) && part(conjunction->b);
    if (const auto *less = vector.as<LT>()) return part(less->a) < part(less->b);
    if (const auto *less_equal = vector.as<LE>()) return part(less_equal->a) <= part(less_equal->b);
    return Shuffle::make_slice(vector, first, 1, lanes);
}

/// With a mask that is wider than a register, LLVM's AVX2 code may read a masked-off register whole. Split into
/// registers, only the one at the boundary needs its mask.
bool should_split(Type type, const MemoryAccess &access, const AccessPredicate &predicate, const Isa &isa) {
    return type.bits() == 32 && type.lanes() > isa.vector_width && type.lanes() % isa.vector_width == 0 &&
           as_dense_ramp(access.index) != nullptr && !is_const_one(predicate.varying);
}

MemoryAccess slice_access(const MemoryAccess &access, int first, int lanes) {
    const auto slice = [&](const Expr &vector) { return simplify(slice_lanes(vector, first, lanes)); };
    return {access.buffer_name, slice(access.index), slice(access.uniform_predicate), slice(access.lane_predicate)};
}

Expr make_masked_load(Type type, const std::string &buffer, const Expr &index, const Expr &mask) {
    return Load::make(type, buffer, index, Buffer<>(), Parameter(), mask, ModulusRemainder());
}

Stmt make_masked_store(const std::string &buffer, const Expr &value, const Expr &index, const Expr &mask) {
    return Store::make(buffer, value, index, Parameter(), mask, ModulusRemainder());
}

Expr load_dense(Type type, const std::string &buffer, const Expr &index, const AccessPredicate &predicate,
                const Isa &isa) {
    if (is_const_one(predicate.varying)) return make_unpredicated_load(type, buffer, index);
    Expr masked = select(predicate.varying, make_masked_load(type, buffer, index, predicate.varying), make_zero(type));
    if (isa.masked_stores || (isa.masked_loads && type.bits() == 32)) return masked;
    // The mask becomes a branch for each lane, so a full vector takes a fast path.
    return Call::make(type, Call::if_then_else,
                      {test_all_lanes(predicate.varying), make_unpredicated_load(type, buffer, index), masked},
                      Call::PureIntrinsic);
}

}  // namespace

/// The simplifier turns the reduction of a comparison with a ramp into a scalar one.
Expr test_all_lanes(const Expr &condition) {
    if (condition.type().is_scalar()) return condition;
    if (const auto *conjunction = condition.as<And>())
        return test_all_lanes(conjunction->a) && test_all_lanes(conjunction->b);
    return simplify(VectorReduce::make(VectorReduce::And, condition, 1));
}

Expr make_unpredicated_load(Type type, const std::string &buffer, const Expr &index) {
    return make_masked_load(type, buffer, index, const_true(type.lanes()));
}

Stmt make_unpredicated_store(const std::string &buffer, const Expr &value, const Expr &index) {
    return make_masked_store(buffer, value, index, const_true(value.type().lanes()));
}

Expr offset_pointer(const std::string &buffer, const Expr &bytes) {
    return reinterpret(Handle(), reinterpret<int64_t>(Variable::make(Handle(), buffer)) + cast<int64_t>(bytes));
}

Expr lower_load(Type type, const MemoryAccess &access, const Isa &isa) {
    const AccessPredicate predicate(access, type.lanes());
    if (is_const_zero(predicate.uniform) || is_const_zero(predicate.varying)) return make_zero(type);
    if (const int width = isa.vector_width; should_split(type, access, predicate, isa)) {
        std::vector<Expr> parts;
        for (int first = 0; first < type.lanes(); first += width)
            parts.push_back(lower_load(type.with_lanes(width), slice_access(access, first, width), isa));
        return Shuffle::make_concat(parts);
    }
    // A few consecutive elements, repeated over the lanes, are one broadcast load.
    const auto *repeated = access.index.as<Shuffle>();
    if (repeated != nullptr && repeated->vectors.size() == 1 && as_dense_ramp(repeated->vectors[0]) != nullptr &&
        is_const_one(predicate.varying)) {
        const Expr &distinct_index = repeated->vectors[0];
        return Shuffle::make({lower_load(type.with_lanes(distinct_index.type().lanes()),
                                         {access.buffer_name, distinct_index, predicate.uniform}, isa)},
                             repeated->indices);
    }
    if (is_const_one(predicate.uniform) && is_const_one(predicate.varying))
        return make_unpredicated_load(type, access.buffer_name, access.index);

    const Ramp *dense = as_dense_ramp(access.index);
    if (dense == nullptr && type.is_vector()) {
        // Masked-off lanes gather the first element, which is always valid.
        const Expr is_loaded = predicate.varying && predicate.uniform;
        const Expr index = select(is_loaded, access.index, make_zero(access.index.type()));
        return select(is_loaded, make_unpredicated_load(type, access.buffer_name, index), make_zero(type));
    }
    if (is_const_one(predicate.uniform)) return load_dense(type, access.buffer_name, access.index, predicate, isa);
    if (type.bytes() * type.lanes() > zero_buffer_bytes)
        return Call::make(
            type, Call::if_then_else,
            {predicate.uniform, load_dense(type, access.buffer_name, access.index, predicate, isa), make_zero(type)},
            Call::PureIntrinsic);

    // Selecting the address takes a scalar instruction, and leaves the vector ports to the arithmetic.
    const Expr first = cast<int64_t>(dense != nullptr ? dense->base : access.index);
    const Expr address =
        select(predicate.uniform, reinterpret<int64_t>(offset_pointer(access.buffer_name, first * type.bytes())),
               reinterpret<int64_t>(StringImm::make(std::string(zero_buffer_bytes, '\0'))));
    const Expr index = dense != nullptr ? Ramp::make(0, 1, type.lanes()) : Expr(0);
    const std::string selected_name = unique_name("selected");
    return Let::make(selected_name, reinterpret(Handle(), address),
                     load_dense(type, selected_name, index, predicate, isa));
}

Stmt lower_store(const Expr &value, const MemoryAccess &access, const Isa &isa) {
    const AccessPredicate predicate(access, value.type().lanes());
    if (is_const_zero(predicate.uniform) || is_const_zero(predicate.varying)) return Evaluate::make(0);
    if (const int width = isa.vector_width; should_split(value.type(), access, predicate, isa)) {
        const std::string name = unique_name("stored");
        std::vector<Stmt> stores;
        for (int first = 0; first < value.type().lanes(); first += width)
            stores.push_back(lower_store(slice_lanes(Variable::make(value.type(), name), first, width),
                                         slice_access(access, first, width), isa));
        return LetStmt::make(name, value, Block::make(stores));
    }
    Stmt store = make_masked_store(access.buffer_name, value, access.index, predicate.varying);
    if (!is_const_one(predicate.varying) && !(isa.masked_stores && as_dense_ramp(access.index) != nullptr))
        store = IfThenElse::make(test_all_lanes(predicate.varying),
                                 make_unpredicated_store(access.buffer_name, value, access.index), store);
    return is_const_one(predicate.uniform) ? store : IfThenElse::make(predicate.uniform, store);
}

}  // namespace convc
