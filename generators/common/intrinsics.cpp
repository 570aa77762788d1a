#include "generators/common/intrinsics.h"

namespace convc {

using Halide::Expr;
using Halide::Internal::Call;

namespace {

Expr make_load(Halide::Type type, const MemoryAccess &access, Call::CallType call_type) {
    return Call::make(type, intrinsic::load_prefix + access.buffer_name,
                      {access.index, access.uniform_predicate, access.lane_predicate}, call_type);
}

}  // namespace

Expr load(Halide::Type type, const MemoryAccess &access) { return make_load(type, access, Call::Extern); }

Expr load_speculatively(Halide::Type type, const MemoryAccess &access) {
    return make_load(type, access, Call::PureExtern);
}

Expr store(const MemoryAccess &access, const Expr &value, const Expr &dependency) {
    return Call::make(value.type(), intrinsic::store_prefix + access.buffer_name,
                      {access.index, access.uniform_predicate, access.lane_predicate, value, dependency}, Call::Extern);
}

Expr store_fallback_flag(const Expr &uses_fallback) {
    Halide::Func flag("fallback_flag");
    flag() = store({fallback_flag_name, 0}, Halide::cast<int>(uses_fallback));
    return flag.compute_root()();
}

Expr select_fast_path(const Expr &condition, const Expr &fast, const Expr &general) {
    return Call::make(fast.type(), intrinsic::fast_path, {condition, fast, general}, Call::PureExtern);
}

Expr add_barrier(const Expr &value) {
    return Call::make(value.type(), intrinsic::optimization_barrier, {value}, Call::PureExtern);
}

Expr select_by_index(const Expr &index, const std::vector<Expr> &values) {
    return values.size() == 1 ? values[0] : Halide::mux(index, values);
}

Expr call_at_origin(const Halide::Func &func) { return func(std::vector<Expr>(func.dimensions(), 0)); }

}  // namespace convc
