// Tests the passes of codegen/passes/ on Halide IR. The IR is built by hand, or lowered from small Funcs where a test
// depends on the names that Halide gives to stages and loops. It is one file because Halide.h is slow to compile.
#include <Halide.h>
#include <gmock/gmock.h>

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "codegen/passes/blocked_summation.h"
#include "codegen/passes/index_canonicalization.h"
#include "codegen/passes/intrinsic_lowering.h"
#include "codegen/passes/loop_versioning.h"
#include "codegen/passes/predicated_access.h"
#include "codegen/passes/prefetching.h"
#include "codegen/passes/scaffolding.h"
#include "codegen/passes/shuffles.h"
#include "codegen/passes/size_hoisting.h"
#include "codegen/passes/workspace_allocation.h"

namespace convc {
namespace {

using namespace Halide;
using namespace Halide::Internal;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using testing::ThrowsMessage;

MATCHER_P(EqualsIr, expected, "") { return equal(arg, expected); }
MATCHER_P(SimplifiesTo, expected, "") { return equal(simplify(arg), simplify(expected)); }
MATCHER_P(IsEquivalentTo, expected, "") { return can_prove(!arg || expected) && can_prove(arg || !expected); }

/// The nodes of a type, in preorder. They are valid as long as `root` is.
template <class Node>
std::vector<const Node *> find_nodes(const auto &root) {
    struct CollectNodes : IRVisitor {
        using IRVisitor::visit;
        void visit(const Node *node) override {
            nodes.push_back(node);
            IRVisitor::visit(node);
        }
        std::vector<const Node *> nodes;
    } visitor;
    root.accept(&visitor);
    return visitor.nodes;
}

template <class Node>
std::vector<const Node *> find_nodes(const auto &root, const std::string &name) {
    std::vector<const Node *> nodes = find_nodes<Node>(root);
    std::erase_if(nodes, [&](const Node *node) { return node->name != name; });
    return nodes;
}

Expr make_int_variable(const std::string &name) { return Variable::make(Int(32), name); }

Stmt make_loop(const std::string &name, int extent, const Stmt &body) {
    return For::make(name, 0, extent, ForType::Serial, Partition::Never, DeviceAPI::None, body);
}

Stmt make_allocation(const std::string &name, MemoryType memory_type, const Expr &extent, const Stmt &body) {
    return Allocate::make(name, Float(32), memory_type, {extent}, const_true(), Block::make(body, Free::make(name)));
}

const Expr offset = make_int_variable("offset"), limit = make_int_variable("limit");
const std::string input_load_name = intrinsic::load_prefix + "input", prefetch_name = "llvm.prefetch.p0";
const Isa &sse4 = get_isa_by_name("x86-64-sse4"), &avx2 = get_isa_by_name("x86-64-avx2"),
          &avx512 = get_isa_by_name("x86-64-avx512");

/// A load intrinsic with as many lanes as `index`.
Expr load_input(const Expr &index, const Expr &uniform_predicate = const_true(),
                const Expr &lane_predicate = const_true()) {
    return load(Float(32, index.type().lanes()), {"input", index, uniform_predicate, lane_predicate});
}

/// Consecutive elements from `offset` on, of which those below `limit` are accessed.
MemoryAccess make_masked_access(int lanes) {
    const Expr index = Ramp::make(offset, 1, lanes);
    return {"tensor", index, const_true(), index < limit};
}

// Tags

/// A register tile that sums predicated loads, lowered by Halide. Its reduction loop is split.
struct LoweredReduction {
    LoweredReduction(const std::string &func_name, const std::string &domain_name)
        : accumulators(func_name), root(func_name + "_root"), r(0, 6, domain_name) {
        const Var x("x");
        const Param<int> extent("extent");
        accumulators(x) = 0.0F;
        accumulators(x) += load_input(x + r, extent > 0, x + r < extent);
        root(x) = accumulators(x);
        accumulators.compute_at(root, x).update().split(r.x, r.x, RVar("inner"), 2);
        const Target target("x86-64-linux-no_bounds_query-no_runtime");
        body = root.compile_to_module({extent, Param<void *>("input")}, "kernel", target).functions().back().body;
    }

    Func accumulators, root;
    RDom r;
    Stmt body;
};

TensorPrefetch make_tensor_prefetch(const Func &register_tile) {
    return {.register_tile = StageTag(register_tile),
            .chunk_count = 10,
            .chunks_per_tile = 3,
            .lines_per_chunk = 2,
            .element_bytes = 4,
            .first_chunk = offset,
            .locate_chunk = [](const Expr &chunk) { return MemoryAccess{"input", chunk * 100}; }};
}

WeightPrefetch make_weight_prefetch(const LoopTag &loop) {
    return {.loop = loop, .first_byte = 256, .bytes_per_step = 96, .lines_per_step = 2};
}

TEST(Tags, MatchAfterTheFuncAndTheDomainAreRenamed) {
    // Halide appends a suffix to the repeated name.
    for (const auto &[func_name, domain_name] :
         {std::pair("accumulators", "step"), {"accumulators", "step"}, {"renamed", "tap"}}) {
        const LoweredReduction lowered(func_name, domain_name);
        SCOPED_TRACE(lowered.accumulators.name());
        const Stmt &body = lowered.body;
        EXPECT_THAT(
            find_nodes<Call>(insert_tensor_prefetch(body, make_tensor_prefetch(lowered.accumulators)), prefetch_name),
            SizeIs(2));
        EXPECT_THAT(
            find_nodes<Call>(insert_weight_prefetch(body, make_weight_prefetch({lowered.accumulators, 0, lowered.r.x})),
                             prefetch_name),
            SizeIs(2));
        EXPECT_THAT(find_nodes<Call>(body, input_load_name), SizeIs(1));
        EXPECT_THAT(find_nodes<Call>(version_loops(body, {StageTag(lowered.accumulators)}), input_load_name),
                    SizeIs(2));
        EXPECT_THAT(find_nodes<Store>(body, lowered.root.name()), SizeIs(1));
        EXPECT_THAT(find_nodes<Store>(remove_root_stage(body, StageTag(lowered.root)), lowered.root.name()), IsEmpty());
    }
}

TEST(Tags, PassesThrowIfTheFuncIsAbsent) {
    const LoweredReduction lowered("accumulators", "step");
    const Func absent("absent");
    const auto names_tag = ThrowsMessage<std::logic_error>(HasSubstr(absent.name()));
    EXPECT_THAT([&] { insert_tensor_prefetch(lowered.body, make_tensor_prefetch(absent)); }, names_tag);
    EXPECT_THAT([&] { insert_weight_prefetch(lowered.body, make_weight_prefetch({absent, 0, lowered.r.x})); },
                names_tag);
    EXPECT_THAT([&] { version_loops(lowered.body, {StageTag(absent)}); }, names_tag);
    EXPECT_THAT([&] { remove_root_stage(lowered.body, StageTag(absent)); }, names_tag);
}

TEST(Tags, WeightPrefetchThrowsIfTheUpdateOrTheVariableIsAbsent) {
    const LoweredReduction lowered("accumulators", "step");
    for (const LoopTag &tag :
         {LoopTag(lowered.accumulators, 1, lowered.r.x), LoopTag(lowered.accumulators, 0, RVar("absent"))})
        EXPECT_THROW(insert_weight_prefetch(lowered.body, make_weight_prefetch(tag)), std::logic_error);
}

// Prefetching

TEST(TensorPrefetching, PrefetchesTheNextChunksBeforeEachTile) {
    const Func tile("tile");
    const Stmt stage = ProducerConsumer::make_produce(tile.name(), make_unpredicated_store("result", 1.0F, 0));
    const Stmt result = insert_tensor_prefetch(make_loop("x", 4, stage), make_tensor_prefetch(tile));

    const auto loops = find_nodes<For>(result);
    ASSERT_THAT(loops, SizeIs(2));
    const Expr counter = make_unpredicated_load(Int(32), "next_input", 0), chunk = make_int_variable(loops[1]->name);
    EXPECT_THAT(loops[1]->min, EqualsIr(counter));
    EXPECT_THAT(loops[1]->extent, EqualsIr(Expr(3)));
    EXPECT_THAT(find_nodes<IfThenElse>(result).at(0)->condition, EqualsIr(chunk < 10));
    const LetStmt *address = find_nodes<LetStmt>(result).at(0);
    EXPECT_THAT(address->value, SimplifiesTo(offset_pointer("input", cast<int64_t>(max(chunk, 0) * 100) * 4)));
    const auto prefetches = find_nodes<Call>(loops[1]->body, prefetch_name);
    ASSERT_THAT(prefetches, SizeIs(2));
    EXPECT_THAT(prefetches[1]->args[0], EqualsIr(offset_pointer(address->name, 64)));

    const auto stores = find_nodes<Store>(result);
    ASSERT_THAT(stores, SizeIs(3));
    EXPECT_THAT(stores[0]->value, EqualsIr(offset));
    EXPECT_THAT(stores[1]->value, EqualsIr(counter + 3));
    EXPECT_EQ(stores[2]->name, "result");
}

TEST(WeightPrefetching, AdvancesOnceInEachIterationOfTheOuterLoopOfASplit) {
    const LoweredReduction lowered("accumulators", "step");
    const Stmt result =
        insert_weight_prefetch(lowered.body, make_weight_prefetch({lowered.accumulators, 0, lowered.r.x}));

    const auto loops = find_nodes<For>(result);
    ASSERT_THAT(loops, SizeIs(3));  // x, and both parts of r
    EXPECT_THAT(find_nodes<Call>(loops[2]->body, prefetch_name), IsEmpty());
    const auto prefetches = find_nodes<Call>(loops[1]->body, prefetch_name);
    ASSERT_THAT(prefetches, SizeIs(2));
    const Expr counter = make_unpredicated_load(Int(64), "next_weights", 0);
    EXPECT_THAT(prefetches[1]->args[0], EqualsIr(reinterpret(Handle(), counter + 64)));

    const auto stores = find_nodes<Store>(result, "next_weights");
    ASSERT_THAT(stores, SizeIs(2));
    EXPECT_THAT(stores[0]->value, EqualsIr(reinterpret<int64_t>(offset_pointer("packed", 256))));
    EXPECT_THAT(stores[1]->value, EqualsIr(counter + 96));
}

// Loop versioning

class LoopVersioningPass : public testing::Test {
protected:
    /// Reads the elements from `offset` to `offset + 11`, with two predicates.
    static Stmt make_predicated_loop() {
        const Expr index = Ramp::make(offset + make_int_variable("i"), 1, 8);
        return make_loop("i", 5, Evaluate::make(load_input(index, offset >= 0, index < limit)));
    }

    Stmt produce_tile(const Stmt &body) const { return ProducerConsumer::make_produce(tile.name(), body); }

    const Func tile{"tile"}, sums{"sums"};
};

TEST_F(LoopVersioningPass, RemovesThePredicatesWhereTheyHoldInTheWholeTile) {
    const Stmt loop = make_predicated_loop(), result = version_loops(produce_tile(loop), {StageTag(tile)});
    const auto branches = find_nodes<IfThenElse>(result);
    ASSERT_THAT(branches, SizeIs(1));
    const auto evaluate_condition = [&](int offset_value, int limit_value) {
        return simplify(substitute({{"offset", offset_value}, {"limit", limit_value}}, branches[0]->condition));
    };
    EXPECT_TRUE(is_const_one(evaluate_condition(0, 12)));
    EXPECT_TRUE(is_const_zero(evaluate_condition(0, 11)));
    EXPECT_TRUE(is_const_zero(evaluate_condition(-1, 12)));
    const Call *interior_load = find_nodes<Call>(branches[0]->then_case, input_load_name).at(0);
    EXPECT_TRUE(is_const_one(interior_load->args[1]) && is_const_one(interior_load->args[2]));
    EXPECT_THAT(branches[0]->else_case, EqualsIr(loop));
}

TEST_F(LoopVersioningPass, KeepsOneVersionIfThePredicatesAreCheap) {
    const Stmt body = produce_tile(make_loop("i", 5, Evaluate::make(load_input(offset, offset >= 0))));
    EXPECT_THAT(version_loops(body, {StageTag(tile)}), EqualsIr(body));
}

TEST_F(LoopVersioningPass, VersionsTheAllocationOfRegisterSumsAsAWhole) {
    const Stmt body = make_allocation(sums.name(), MemoryType::Register, 8, produce_tile(make_predicated_loop()));
    const Stmt result = version_loops(body, {StageTag(tile), StageTag(sums)});
    ASSERT_THAT(find_nodes<IfThenElse>(result), SizeIs(1));
    EXPECT_THAT(find_nodes<IfThenElse>(result)[0]->else_case, EqualsIr(body));
}

TEST_F(LoopVersioningPass, VersionsTheBodyOfEachOtherInnermostLoop) {
    const Stmt body = Block::make(produce_tile(Evaluate::make(0)), make_loop("outer", 2, make_predicated_loop()));
    const Stmt result = version_loops(body, {StageTag(tile)});
    EXPECT_THAT(find_nodes<IfThenElse>(result), SizeIs(1));
    EXPECT_NE(find_nodes<For>(result, "i").at(0)->body.as<IfThenElse>(), nullptr);
}

// Blocked summation

TEST(BlockedSummationPass, FlushesTheAccumulatorsAfterEachBlockOfTerms) {
    const Func tile("tile");
    const Stmt update = make_unpredicated_store(tile.name(), make_unpredicated_load(Float(32), tile.name(), 0) + 1, 0);
    const Stmt sum = Block::make(make_unpredicated_store(tile.name(), 0.0F, 0), make_loop("i", 300, update));
    const Stmt body =
        make_allocation(tile.name(), MemoryType::Register, 1, ProducerConsumer::make_produce(tile.name(), sum));
    EXPECT_THAT(accumulate_in_blocks(body, {StageTag(tile), 300, 300}), EqualsIr(body));

    const Stmt result = accumulate_in_blocks(body, {StageTag(tile), 300, 128});
    const auto loops = find_nodes<For>(result);
    ASSERT_THAT(loops, SizeIs(2));
    EXPECT_TRUE(is_const(find_nodes<For>(result, "i").at(0)->extent, 100));
    EXPECT_THAT(find_nodes<Store>(result, tile.name() + "_totals"), SizeIs(2));
    EXPECT_THROW(accumulate_in_blocks(body, {StageTag(Func("absent")), 300, 128}), std::logic_error);
}

// Scaffolding

TEST(Scaffolding, RemovesTheRootStageWithItsBufferAndKeepsTheRest) {
    const Func root("root");
    const std::string extent_name = root.name() + ".extent.0";
    const Stmt check = AssertStmt::make(offset < limit, 1), stage = make_unpredicated_store("result", 1.0F, 0);
    const Stmt body = LetStmt::make(
        extent_name, limit,
        Block::make({AssertStmt::make(make_int_variable(extent_name) > 0, 2), check, stage,
                     ProducerConsumer::make_produce(root.name(), make_unpredicated_store(root.name(), 1.0F, 0))}));
    EXPECT_THAT(remove_root_stage(body, StageTag(root)),
                EqualsIr(Block::make({Evaluate::make(0), check, stage, Evaluate::make(0)})));
}

TEST(Scaffolding, ReplacesAnAssertionWithAMessageAndASignal) {
    const Stmt result = abort_on_assertions(AssertStmt::make(offset < limit, make_int_variable("error_code")));
    EXPECT_THAT(find_nodes<AssertStmt>(result), IsEmpty());
    const IfThenElse *branch = find_nodes<IfThenElse>(result).at(0);
    EXPECT_THAT(branch->condition, IsEquivalentTo(offset >= limit));
    EXPECT_THAT(find_nodes<StringImm>(branch->then_case).at(0)->value, HasSubstr("error_code"));
    EXPECT_THAT(find_nodes<Call>(branch->then_case, "raise"), SizeIs(1));
}

// Intrinsic lowering

TEST(IntrinsicLowering, LowersAccessesAndBarriersAndRemovesTheAllocationOfAStore) {
    const Expr value = store({"output", limit}, add_barrier(load_input(offset)), load_input(0));
    const Stmt body = make_allocation("stage", MemoryType::Heap, 1, make_unpredicated_store("stage", value, 0));
    const Stmt expected = make_unpredicated_store("output", make_unpredicated_load(Float(32), "input", offset), limit);
    EXPECT_THAT(lower_intrinsics_for_isa(body, avx2), EqualsIr(Block::make(expected, Evaluate::make(0))));
}

TEST(IntrinsicLowering, KeepsTheAllocationOfAnOrdinaryStage) {
    const Stmt body = make_allocation("stage", MemoryType::Heap, 1, make_unpredicated_store("stage", 1.0F, 0));
    EXPECT_THAT(lower_intrinsics_for_isa(body, avx2), EqualsIr(body));
}

TEST(IntrinsicLowering, LowersInterleavedStoresUnderALet) {
    const Expr shared = Variable::make(Float(32, 4), "shared"), even = Ramp::make(0, 2, 4), odd = Ramp::make(1, 2, 4);
    const Expr ones = Broadcast::make(1.0F, 4);
    const Expr value = Let::make(
        "shared", ones, Shuffle::make_interleave({store({"output", even}, shared), store({"output", odd}, shared)}));
    const Stmt expected =
        Block::make(make_unpredicated_store("output", shared, even), make_unpredicated_store("output", shared, odd));
    EXPECT_THAT(lower_intrinsics_for_isa(make_unpredicated_store("stage", value, Ramp::make(0, 1, 8)), avx2),
                EqualsIr(LetStmt::make("shared", ones, expected)));
}

TEST(IntrinsicLowering, LowersAFastPathToABranchOnAllLanes) {
    const Expr fast = Broadcast::make(1.0F, 8), general = Broadcast::make(2.0F, 8);
    const Stmt result = lower_intrinsics_for_isa(
        Evaluate::make(select_fast_path(Ramp::make(offset, 1, 8) < limit, fast, general)), avx2);
    const Call *branch = find_nodes<Call>(result).at(0);
    EXPECT_TRUE(branch->is_intrinsic(Call::if_then_else));
    EXPECT_THAT(branch->args, ElementsAre(IsEquivalentTo(offset + 7 < limit), EqualsIr(fast), EqualsIr(general)));
}

// Predicated access

TEST(PredicatedAccess, AFalsePredicateRemovesTheAccess) {
    const MemoryAccess access{"tensor", offset, const_false()};
    EXPECT_TRUE(is_const_zero(lower_load(Float(32), access, avx2)));
    EXPECT_TRUE(is_no_op(lower_store(1.0F, access, avx2)));
}

TEST(PredicatedAccess, AUniformPredicateSelectsTheLoadAddressAndGuardsTheStore) {
    const MemoryAccess access{"tensor", Ramp::make(offset, 1, 8), Broadcast::make(offset >= 0, 8)};
    const Expr loaded = lower_load(Float(32, 8), access, avx2);
    const Select *address = find_nodes<Select>(loaded).at(0);
    EXPECT_THAT(address->condition, EqualsIr(offset >= 0));
    EXPECT_THAT(address->true_value,
                SimplifiesTo(reinterpret<int64_t>(offset_pointer("tensor", cast<int64_t>(offset) * 4))));
    EXPECT_THAT(find_nodes<StringImm>(address->false_value).at(0)->value, testing::StartsWith(std::string(32, '\0')));
    EXPECT_TRUE(is_const_one(find_nodes<Load>(loaded).at(0)->predicate));

    const Expr value = Broadcast::make(1.0F, 8);
    EXPECT_THAT(lower_store(value, access, avx2),
                EqualsIr(IfThenElse::make(offset >= 0, make_unpredicated_store("tensor", value, access.index))));
}

TEST(PredicatedAccess, ALoadThatExceedsTheZeroBufferBranches) {
    const Expr loaded = lower_load(Float(32, 32), {"tensor", Ramp::make(offset, 1, 32), offset >= 0}, avx512);
    EXPECT_NE(Call::as_intrinsic(loaded, {Call::if_then_else}), nullptr);
    EXPECT_THAT(find_nodes<StringImm>(loaded), IsEmpty());
}

TEST(PredicatedAccess, AMaskedAccessHasAFastPathOnlyIfTheIsaLacksTheInstruction) {
    struct Expectation {
        const Isa *isa;
        int load_count, store_count;
    };
    for (const auto &[isa, load_count, store_count] : {Expectation{&sse4, 2, 2}, {&avx2, 1, 2}, {&avx512, 1, 1}}) {
        SCOPED_TRACE(isa->name);
        const MemoryAccess access = make_masked_access(isa->vector_width);
        const Type type = Float(32, isa->vector_width);
        const Expr loaded = lower_load(type, access, *isa);
        ASSERT_THAT(find_nodes<Load>(loaded), SizeIs(load_count));
        EXPECT_THAT(find_nodes<Load>(loaded).back()->predicate, EqualsIr(access.lane_predicate));
        const Stmt stored = lower_store(make_one(type), access, *isa);
        ASSERT_THAT(find_nodes<Store>(stored), SizeIs(store_count));
        EXPECT_THAT(find_nodes<Store>(stored).back()->predicate, EqualsIr(access.lane_predicate));
        for (const IfThenElse *fast_path : find_nodes<IfThenElse>(stored))
            EXPECT_THAT(fast_path->condition, IsEquivalentTo(offset + (isa->vector_width - 1) < limit));
    }
}

TEST(PredicatedAccess, SplitsAMaskThatIsWiderThanARegister) {
    const auto expect_two_registers = [](const auto &accesses) {
        ASSERT_THAT(accesses, SizeIs(2));
        for (int part = 0; part < 2; ++part) {
            const Expr index = Ramp::make(offset + 16 * part, 1, 16);
            EXPECT_THAT(accesses[part]->index, SimplifiesTo(index));
            EXPECT_THAT(accesses[part]->predicate, SimplifiesTo(index < limit));
        }
    };
    const Expr loaded = lower_load(Float(32, 32), make_masked_access(32), avx512);
    expect_two_registers(find_nodes<Load>(loaded));
    const Stmt stored = lower_store(make_one(Float(32, 32)), make_masked_access(32), avx512);
    expect_two_registers(find_nodes<Store>(stored));
}

TEST(PredicatedAccess, MaskedLanesOfAGatherReadElementZero) {
    const Expr index = Ramp::make(offset, 3, 8), is_valid = index < limit;
    const Expr loaded = lower_load(Float(32, 8), {"tensor", index, const_true(), is_valid}, avx2);
    const Expr gather = make_unpredicated_load(Float(32, 8), "tensor", select(is_valid, index, 0));
    EXPECT_THAT(loaded, SimplifiesTo(select(is_valid, gather, make_zero(gather.type()))));
}

TEST(PredicatedAccess, LoadsRepeatedElementsOnce) {
    const Expr pair = Ramp::make(offset, 1, 2);
    EXPECT_THAT(lower_load(Float(32, 4), {"tensor", Shuffle::make({pair}, {0, 1, 0, 1})}, avx2),
                EqualsIr(Shuffle::make({make_unpredicated_load(Float(32, 2), "tensor", pair)}, {0, 1, 0, 1})));
}

// Index canonicalization

Expr canonicalize_index(const Expr &index) {
    const Stmt result = canonicalize_indices(Evaluate::make(load_input(index)));
    return find_nodes<Call>(result, input_load_name).at(0)->args[0];
}

TEST(IndexCanonicalization, InlinesVectorIndicesAndPredicates) {
    const Expr ramp = Ramp::make(offset, 1, 8), index = Variable::make(Int(32, 8), "index"),
               mask = Variable::make(Bool(8), "mask");
    const Stmt body = LetStmt::make(
        "index", ramp, LetStmt::make("mask", index < limit, Evaluate::make(load_input(index, const_true(), mask))));
    EXPECT_THAT(canonicalize_indices(body), EqualsIr(Evaluate::make(load_input(ramp, const_true(), ramp < limit))));
}

TEST(IndexCanonicalization, ConvertsConstantDistancesToARampOrAShuffleOfOne) {
    const Expr lane = Ramp::make(0, 1, 4);
    EXPECT_THAT(canonicalize_index(lane / 2 * 2 + lane % 2 + offset), EqualsIr(Ramp::make(offset, 1, 4)));
    EXPECT_THAT(canonicalize_index(lane % 2 + offset),
                EqualsIr(Shuffle::make({Ramp::make(offset, 1, 2)}, {0, 1, 0, 1})));
}

TEST(IndexCanonicalization, KeepsAGather) {
    const Expr lane = Ramp::make(0, 1, 4);
    for (const Expr &index : {lane / 2 * limit, lane / 2 * 100, offset - lane % 2})
        EXPECT_THAT(canonicalize_index(index), EqualsIr(index));
}

TEST(IndexCanonicalization, WidensTheTermsOfA64BitIndex) {
    EXPECT_THAT(canonicalize_index(Cast::make(Int(64), offset * 3 + 5)), EqualsIr(cast<int64_t>(offset) * 3 + 5));
}

// Shuffles

/// The element index that each lane holds, for a tree of shuffles over loads with constant indices.
std::vector<int> evaluate_element_indices(const Expr &value) {
    std::vector<int> indices;
    if (const auto *load = value.as<Load>()) {
        for (int lane = 0; lane < load->type.lanes(); ++lane)
            indices.push_back(static_cast<int>(as_const_int(simplify(extract_lane(load->index, lane))).value_or(-1)));
        return indices;
    }
    const Shuffle *shuffle = value.as<Shuffle>();
    std::vector<int> sources;
    for (const Expr &vector : shuffle->vectors) sources.append_range(evaluate_element_indices(vector));
    for (const int source : shuffle->indices) indices.push_back(sources.at(source));
    return indices;
}

Expr load_stage(int first, int stride, int lanes) {
    return make_unpredicated_load(Float(32, lanes), "stage", Ramp::make(first, stride, lanes));
}

Expr apply_shuffle_pass(const Expr &value, int vector_width, MemoryType memory_type = MemoryType::Register) {
    const Stmt result =
        shuffle_in_registers(make_allocation("stage", memory_type, 1024, Evaluate::make(value)), vector_width);
    return find_nodes<Evaluate>(result).at(0)->value;
}

void expect_shuffles_of_whole_vectors(const Expr &value, int vector_width) {
    const Expr result = apply_shuffle_pass(value, vector_width);
    EXPECT_EQ(evaluate_element_indices(result), evaluate_element_indices(value));
    for (const Load *load : find_nodes<Load>(result)) {
        const int first = evaluate_element_indices(load).front();
        EXPECT_THAT(load->index, EqualsIr(Ramp::make(first - first % vector_width, 1, vector_width)));
    }
}

TEST(Shuffles, DeinterleavesWholeVectors) {
    for (const int vector_width : {4, 8, 16})
        for (const int stride : {2, 3, 4, 6, 8, 16})
            for (int first = 0; first < stride; ++first) {
                SCOPED_TRACE(testing::Message()
                             << "vector_width=" << vector_width << " stride=" << stride << " first=" << first);
                expect_shuffles_of_whole_vectors(load_stage(stride * vector_width + first, stride, vector_width),
                                                 vector_width);
            }
}

TEST(Shuffles, InterleavesWholeVectors) {
    for (const int vector_width : {4, 8, 16})
        for (const int vector_count : {2, 3, 4, 6, 8}) {
            SCOPED_TRACE(testing::Message() << "vector_width=" << vector_width << " vector_count=" << vector_count);
            const int lanes = vector_width * vector_count;
            std::vector<int> indices(lanes);
            for (int lane = 0; lane < lanes; ++lane)
                indices[lane] = lane % vector_count * vector_width + lane / vector_count;
            expect_shuffles_of_whole_vectors(Shuffle::make({load_stage(0, 1, lanes)}, indices), vector_width);
        }
}

TEST(Shuffles, KeepsDenseLoadsUnalignedLoadsAndLoadsFromMemory) {
    for (const Expr &value : {load_stage(0, 1, 8), load_stage(2, 2, 8)})
        EXPECT_THAT(apply_shuffle_pass(value, 8), EqualsIr(value));
    EXPECT_THAT(apply_shuffle_pass(load_stage(0, 2, 8), 8, MemoryType::Heap), EqualsIr(load_stage(0, 2, 8)));
}

// Size hoisting

TEST(SizeHoisting, LoadsEachConstantIndexOnceOutsideAllBranches) {
    const Expr size = make_unpredicated_load(Int(64), "sizes", 2), hoisted = Variable::make(Int(64), "size2");
    const Expr other_loads =
        make_unpredicated_load(Int(64), "sizes", offset) + make_unpredicated_load(Int(64), "input", 2);
    const auto make_branch = [&](const Expr &value) {
        return IfThenElse::make(offset > 0, Evaluate::make(value * value + other_loads));
    };
    EXPECT_THAT(hoist_size_loads(make_branch(size)), EqualsIr(LetStmt::make("size2", size, make_branch(hoisted))));
}

// Workspace allocation

TEST(WorkspaceAllocationPass, AssignsDisjointCacheLinesAfterTheReservedBytes) {
    const Stmt use = Evaluate::make(offset), stack = make_allocation("stack", MemoryType::Stack, 8, use);
    const Stmt padded = Allocate::make("second", Int(16), MemoryType::Heap, {3, 5}, const_true(), stack, Expr(), "", 1);
    const auto [body, bytes] =
        allocate_in_workspace(Block::make(make_allocation("first", MemoryType::Heap, 17, use), padded), 10);

    EXPECT_THAT(find_nodes<LetStmt>(body, "first").at(0)->value, SimplifiesTo(offset_pointer("workspace", 64)));
    const LetStmt *second = find_nodes<LetStmt>(body, "second").at(0);
    EXPECT_THAT(second->value, SimplifiesTo(offset_pointer("workspace", 192)));
    EXPECT_THAT(second->body, EqualsIr(stack));
    EXPECT_EQ(bytes, 192 + (3 * 5 + 1) * 2);
    EXPECT_THAT(find_nodes<Free>(body, "first"), IsEmpty());
}

TEST(WorkspaceAllocationPass, ThrowsForADynamicSize) {
    EXPECT_THAT([] { allocate_in_workspace(make_allocation("stage", MemoryType::Heap, limit, Evaluate::make(0)), 0); },
                ThrowsMessage<std::logic_error>(HasSubstr("stage")));
}

}  // namespace
}  // namespace convc
