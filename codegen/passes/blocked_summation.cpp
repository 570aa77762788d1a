#include "codegen/passes/blocked_summation.h"

#include <algorithm>
#include <functional>
#include <ranges>

#include "codegen/passes/predicated_access.h"
#include "codegen/passes/tag_matching.h"
#include "generators/common/axis_tiling.h"
#include "generators/common/summation.h"

namespace convc {
namespace {

using namespace Halide;
using namespace Halide::Internal;

/// The index vectors of the stores that initialize a buffer, which precede its first update. They cover each element
/// once, and use only variables that are defined outside the statement.
class FindInitializedIndices : public IRVisitor {
public:
    explicit FindInitializedIndices(std::string buffer) : buffer_(std::move(buffer)) {}
    std::vector<Expr> indices;

private:
    using IRVisitor::visit;

    void visit(const Store *store) override {
        if (store->name != buffer_) return;
        has_seen_update_ = has_seen_update_ || expr_uses_var(store->value, buffer_);
        if (!has_seen_update_) indices.push_back(store->index);
    }

    void visit(const LetStmt *let) override {
        const size_t first = indices.size();
        IRVisitor::visit(let);
        for (Expr &index : indices | std::views::drop(first)) index = substitute(let->name, let->value, index);
    }

    void visit(const For * /*loop*/) override { has_seen_update_ = has_seen_update_ || !indices.empty(); }

    std::string buffer_;
    bool has_seen_update_ = false;
};

/// A buffer of floats that is accessed in the vectors `indices`.
struct Sums {
    std::string name;
    std::vector<Expr> indices;

    Expr load(const Expr &index) const { return make_unpredicated_load(Float(32, index.type().lanes()), name, index); }

    Stmt store_each(const std::function<Expr(const Expr &index)> &get_value) const {
        std::vector<Stmt> stores;
        stores.reserve(indices.size());
        for (const Expr &index : indices) stores.push_back(make_unpredicated_store(name, get_value(index), index));
        return Block::make(stores);
    }
    Stmt clear() const {
        return store_each([](const Expr &index) { return make_zero(Float(32, index.type().lanes())); });
    }
    Stmt add(const Sums &other) const {
        return store_each([&](const Expr &index) { return load(index) + other.load(index); });
    }
};

/// Splits each innermost loop that adds more than `max_terms` terms to a sum, and runs `flush` after each part.
class SplitLongLoops : public IRMutator {
public:
    SplitLongLoops(const Sums &sums, int max_terms, Stmt flush)
        : sums_(sums), max_store_count_(max_terms * std::ssize(sums.indices)), flush_(std::move(flush)) {}

private:
    using IRMutator::visit;

    Stmt visit(const Store *store) override {
        store_count_ += store->name == sums_.name ? 1 : 0;
        return store;
    }

    Stmt visit(const For *loop) override {
        const int64_t preceding_count = std::exchange(store_count_, 0);
        const auto make_loop = [&](const std::string &name, const Expr &min, const Expr &extent, const Stmt &body) {
            return For::make(name, min, extent, loop->for_type, loop->partition_policy, loop->device_api, body);
        };
        const Stmt body = mutate(loop->body);
        const int64_t count_per_iteration = std::exchange(store_count_, preceding_count);
        const std::optional<int64_t> extent = as_const_int(loop->extent);
        if (count_per_iteration == 0 || (extent && *extent * count_per_iteration <= max_store_count_)) {
            store_count_ += extent.value_or(0) * count_per_iteration;
            return make_loop(loop->name, loop->min, loop->extent, body);
        }
        int length = static_cast<int>(std::max<int64_t>(max_store_count_ / count_per_iteration, 1));
        if (extent) length = ceil_div(static_cast<int>(*extent), ceil_div(static_cast<int>(*extent), length));
        const std::string outer_name = unique_name(loop->name + ".block");
        const Expr first = Variable::make(Int(32), outer_name) * length;
        const Expr inner_extent = extent && *extent % length == 0 ? length : min(loop->extent - first, length);
        return make_loop(outer_name, 0, simplify((loop->extent + length - 1) / length),
                         Block::make(make_loop(loop->name, loop->min + first, inner_extent, body), flush_));
    }

    const Sums &sums_;
    /// The stores to the sums in the statements visited so far that no flush follows.
    int64_t store_count_ = 0, max_store_count_;
    Stmt flush_;
};

class AccumulateInBlocks : public IRMutator {
public:
    explicit AccumulateInBlocks(const BlockedSummation &summation) : summation_(summation) {}
    int match_count = 0;

private:
    using IRMutator::visit;

    Stmt visit(const Allocate *allocation) override {
        if (allocation->name == summation_.register_tile.name) extents_ = allocation->extents;
        return IRMutator::visit(allocation);
    }

    Stmt visit(const ProducerConsumer *stage) override {
        if (!stage->is_producer || stage->name != summation_.register_tile.name) return IRMutator::visit(stage);
        ++match_count;
        if (summation_.term_count <= summation_.max_block_terms) return stage;
        FindInitializedIndices finder(stage->name);
        stage->body.accept(&finder);
        if (finder.indices.empty()) throw std::logic_error("the initialization of " + stage->name + " is not unrolled");
        return ProducerConsumer::make_produce(
            stage->name,
            add_totals(stage->body, {stage->name, finder.indices}, summation_.term_count, summation_.max_block_terms));
    }

    Stmt add_totals(const Stmt &body, const Sums &sums, int term_count, int max_terms) const {
        if (term_count <= max_terms) return body;
        const Sums totals{sums.name + "_totals", sums.indices};
        const Stmt blocked = SplitLongLoops(sums, max_terms, Block::make(totals.add(sums), sums.clear())).mutate(body);
        return Allocate::make(
            totals.name, Float(32), MemoryType::Heap, extents_, const_true(),
            Block::make({totals.clear(), add_totals(blocked, totals, ceil_div(term_count, max_terms), max_total_terms),
                         sums.add(totals)}));
    }

    const BlockedSummation &summation_;
    std::vector<Expr> extents_;
};

}  // namespace

Stmt accumulate_in_blocks(const Stmt &body, const BlockedSummation &summation) {
    AccumulateInBlocks pass(summation);
    Stmt result = pass.mutate(body);
    require_tag_match(pass.match_count, "blocked summation", summation.register_tile.name);
    return result;
}

}  // namespace convc
