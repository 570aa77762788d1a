#include "codegen/passes/prefetching.h"

#include "codegen/passes/predicated_access.h"
#include "codegen/passes/tag_matching.h"
#include "runtime/kernel.h"

namespace convc {
namespace {

using namespace Halide;
using namespace Halide::Internal;

/// Brings the line at `address`, which need not be mapped, into L2. Halide's own prefetch is non-temporal, so its line
/// may be evicted before the next block reads it.
Stmt make_prefetch(const Expr &address) {
    const int read_access = 0, l2_locality = 2, data_cache = 1;
    return Evaluate::make(
        Call::make(Int(32), "llvm.prefetch.p0", {address, read_access, l2_locality, data_cache}, Call::Extern));
}

Stmt declare_counter(const std::string &name, const Expr &initial_value, const Stmt &body) {
    return Allocate::make(name, initial_value.type(), MemoryType::Stack, {1}, const_true(),
                          Block::make(make_unpredicated_store(name, initial_value, 0), body));
}

class InsertTensorPrefetch : public IRMutator {
public:
    explicit InsertTensorPrefetch(const TensorPrefetch &prefetch)
        : counter("next_" + prefetch.locate_chunk(0).buffer_name), prefetch_(prefetch) {}

    /// The index of the next chunk, which advances through the whole call.
    const std::string counter;
    int match_count = 0;

private:
    using IRMutator::visit;

    Stmt visit(const ProducerConsumer *stage) override {
        if (!stage->is_producer || stage->name != prefetch_.register_tile.name) return IRMutator::visit(stage);
        ++match_count;
        const Expr chunk = Variable::make(Int(32), "chunk"), next = make_unpredicated_load(Int(32), counter, 0);
        const MemoryAccess start = prefetch_.locate_chunk(max(chunk, 0));  // A signed division takes twice the code.
        std::vector<Stmt> lines;
        lines.reserve(prefetch_.lines_per_chunk);
        for (int line = 0; line < prefetch_.lines_per_chunk; ++line)
            lines.push_back(make_prefetch(offset_pointer("lines", line * cache_line_bytes)));
        const Expr address =
            offset_pointer(start.buffer_name, cast<int64_t>(simplify(start.index)) * prefetch_.element_bytes);
        const Stmt prefetches =
            IfThenElse::make(chunk < prefetch_.chunk_count, LetStmt::make("lines", address, Block::make(lines)));
        return Block::make({For::make("chunk", next, prefetch_.chunks_per_tile, ForType::Serial, Partition::Never,
                                      DeviceAPI::None, prefetches),
                            make_unpredicated_store(counter, next + prefetch_.chunks_per_tile, 0), stage});
    }

    const TensorPrefetch &prefetch_;
};

class InsertWeightPrefetch : public IRMutator {
public:
    explicit InsertWeightPrefetch(const WeightPrefetch &prefetch) : prefetch_(prefetch) {}

    /// The next address.
    const std::string counter = "next_weights";
    int match_count = 0;

private:
    using IRMutator::visit;

    Stmt visit(const For *loop) override {
        if (!prefetch_.loop.matches(loop->name)) return IRMutator::visit(loop);
        ++match_count;
        const Expr next = make_unpredicated_load(Int(64), counter, 0);
        std::vector<Stmt> body{loop->body};
        for (int offset = 0; offset < cache_line_bytes * prefetch_.lines_per_step; offset += cache_line_bytes)
            body.push_back(make_prefetch(reinterpret(Handle(), next + offset)));
        body.push_back(make_unpredicated_store(counter, next + prefetch_.bytes_per_step, 0));
        return For::make(loop->name, loop->min, loop->extent, loop->for_type, loop->partition_policy, loop->device_api,
                         Block::make(body));
    }

    const WeightPrefetch &prefetch_;
};

}  // namespace

Stmt insert_tensor_prefetch(const Stmt &body, const TensorPrefetch &prefetch) {
    InsertTensorPrefetch pass(prefetch);
    const Stmt result = pass.mutate(body);
    require_tag_match(pass.match_count, "tensor prefetching", prefetch.register_tile.name);
    return declare_counter(pass.counter, prefetch.first_chunk, result);
}

Stmt insert_weight_prefetch(const Stmt &body, const WeightPrefetch &prefetch) {
    InsertWeightPrefetch pass(prefetch);
    const Stmt result = pass.mutate(body);
    require_tag_match(pass.match_count, "weight prefetching", prefetch.loop.prefix + "*" + prefetch.loop.suffix);
    return declare_counter(pass.counter, reinterpret<int64_t>(offset_pointer("packed", prefetch.first_byte)), result);
}

}  // namespace convc
