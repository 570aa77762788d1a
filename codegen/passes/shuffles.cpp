#include "codegen/passes/shuffles.h"

#include <map>
#include <optional>

namespace convc {
namespace {

using namespace Halide;
using namespace Halide::Internal;

std::optional<std::vector<int>> get_constant_indices(const Expr &index) {
    const auto *ramp = index.as<Ramp>();
    const auto base = ramp != nullptr ? as_const_int(ramp->base) : std::nullopt;
    const auto stride = ramp != nullptr ? as_const_int(ramp->stride) : std::nullopt;
    if (!base || !stride) return std::nullopt;
    std::vector<int> indices(ramp->lanes);
    for (int lane = 0; lane < ramp->lanes; ++lane) indices[lane] = static_cast<int>(*base + lane * *stride);
    return indices;
}

/// Shuffles within 128 bits are the cheapest. This is the lane count of such a block.
constexpr int block_lanes = 4;

template <class Rule>
Expr make_shuffle(const Expr &a, const Expr &b, const Rule &source_of_lane) {
    std::vector<int> indices(a.type().lanes());
    for (int lane = 0; lane < a.type().lanes(); ++lane) indices[lane] = source_of_lane(lane);
    return Shuffle::make({a, b}, indices);
}

/// In each block, the two lanes of `a` from `in_a` on, and then the two of `b` from `in_b` on.
Expr join_pairs(const Expr &a, int in_a, const Expr &b, int in_b) {
    return make_shuffle(a, b, [&](int lane) {
        const int within = lane % block_lanes;
        return lane - within + within % 2 + (within < 2 ? in_a : a.type().lanes() + in_b);
    });
}

/// The even blocks of `a` and then of `b`, or the odd ones.
Expr alternate_blocks(const Expr &a, const Expr &b, int parity) {
    return make_shuffle(a, b,
                        [&](int lane) { return (lane / block_lanes * 2 + parity) * block_lanes + lane % block_lanes; });
}

/// Of n concatenated vectors, blocks first, first + n, ... The blocks of a vector must divide n.
Expr gather_blocks(const std::vector<Expr> &vectors, int first) {
    const size_t blocks = vectors[0].type().lanes() / block_lanes;
    std::vector<Expr> sources;
    for (size_t i = first / blocks; i < vectors.size(); i += vectors.size() / blocks) sources.push_back(vectors[i]);
    for (; sources.size() > 1; first /= 2) {
        for (size_t i = 0; i < sources.size() / 2; ++i)
            sources[i] = alternate_blocks(sources[2 * i], sources[2 * i + 1], first % 2);
        sources.resize(sources.size() / 2);
    }
    return sources[0];
}

/// Moves whole blocks, then pairs of lanes, then lanes. No step needs a table, so LLVM leaves the steps apart and all
/// values of `first` share them.
Expr deinterleave_by_blocks(const std::vector<Expr> &vectors, int first, int step) {
    const auto get_two_pairs = [&](int element) {
        const int next = element + step;
        return join_pairs(gather_blocks(vectors, element / block_lanes), element % block_lanes,
                          gather_blocks(vectors, next / block_lanes), next % block_lanes);
    };
    const int pair = first - first % 2;
    return make_shuffle(get_two_pairs(pair), get_two_pairs(pair + 2 * step), [&](int lane) {
        const int within = lane % block_lanes;
        return within / 2 * vectors[0].type().lanes() + lane - within + within % 2 * 2 + first % 2;
    });
}

/// AVX2 has no permutation of two vectors, and LLVM's emulation of one takes three instructions.
bool should_shuffle_by_blocks(int lanes, int count) { return lanes == 2 * block_lanes && count % 2 == 0; }

/// Elements first, first + step, ... of the concatenated vectors. An even step is taken by halving, so that all
/// values of `first` together share log2(step) shuffles a vector.
Expr deinterleave(const std::vector<Expr> &vectors, int first, int step) {
    const int lanes = vectors[0].type().lanes();
    if (step == 1) return vectors[0];
    // LLVM would merge the halvings of a square into several times as many shuffles.
    if (step == lanes || should_shuffle_by_blocks(lanes, step)) return deinterleave_by_blocks(vectors, first, step);
    if (step % 2 == 1) return Shuffle::make_slice(Shuffle::make_concat(vectors), first, step, lanes);
    std::vector<Expr> halved;
    for (size_t i = 0; i < vectors.size(); i += 2)
        halved.push_back(Shuffle::make_slice(Shuffle::make_concat({vectors[i], vectors[i + 1]}), first % 2, 2, lanes));
    return deinterleave(halved, first / 2, step / 2);
}

/// The steps of deinterleave_by_blocks() in reverse, where those are cheaper.
Expr interleave(const std::vector<Expr> &vectors) {
    const int lanes = vectors[0].type().lanes(), count = static_cast<int>(vectors.size());
    if (!should_shuffle_by_blocks(lanes, count)) return Shuffle::make_interleave(vectors);
    const auto get_pairs_around = [&](int element) {
        return make_shuffle(vectors[element % count], vectors[element % count + 1], [&](int lane) {
            return lane % 2 * lanes + lane / block_lanes * block_lanes + element / count / 2 * 2 +
                   lane % block_lanes / 2;
        });
    };
    const auto get_blocks_from = [&](int element) {
        const int next = element + 2;
        return join_pairs(get_pairs_around(element), element / count % 2 * 2, get_pairs_around(next),
                          next / count % 2 * 2);
    };
    std::vector<Expr> parts;
    parts.reserve(count);
    for (int i = 0; i < count; ++i)
        parts.push_back(alternate_blocks(get_blocks_from(2 * i % count * block_lanes),
                                         get_blocks_from((2 * i % count + 1) * block_lanes), 2 * i / count));
    return Shuffle::make_concat(parts);
}

class ShuffleInRegisters : public IRMutator {
public:
    explicit ShuffleInRegisters(int vector_width) : vector_width_(vector_width) {}

private:
    using IRMutator::visit;

    Stmt visit(const Allocate *allocation) override {
        const ScopedBinding<> binding(allocation->memory_type == MemoryType::Register, in_registers_, allocation->name);
        return IRMutator::visit(allocation);
    }

    Expr visit(const Load *load) override {
        const auto indices = in_registers_.contains(load->name) ? get_constant_indices(load->index) : std::nullopt;
        const Expr shuffled = indices ? rewrite_as_shuffles(load, *indices) : Expr();
        return shuffled.defined() ? shuffled : IRMutator::visit(load);
    }

    Expr visit(const Shuffle *shuffle) override {
        const auto *load = shuffle->vectors.size() == 1 ? shuffle->vectors[0].as<Load>() : nullptr;
        const auto loaded =
            load != nullptr && in_registers_.contains(load->name) ? get_constant_indices(load->index) : std::nullopt;
        if (!loaded) return IRMutator::visit(shuffle);
        std::vector<int> indices;
        indices.reserve(shuffle->indices.size());
        for (const int lane : shuffle->indices) indices.push_back(loaded->at(lane));
        const Expr shuffled = rewrite_as_shuffles(load, indices);
        return shuffled.defined() ? shuffled : shuffle;
    }

    /// Undefined unless the indices interleave whole vectors, or take one vector from interleaved ones.
    Expr rewrite_as_shuffles(const Load *load, const std::vector<int> &indices) const {
        const int size = static_cast<int>(indices.size());
        const auto load_vector = [&](int first) {
            return Load::make(load->type.with_lanes(vector_width_), load->name, Ramp::make(first, 1, vector_width_),
                              Buffer<>(), Parameter(), const_true(vector_width_), ModulusRemainder(0, first));
        };
        const auto matches_pattern = [&](const auto &rule) {
            for (int i = 0; i < size; ++i)
                if (indices[i] != rule(i)) return false;
            return true;
        };
        std::vector<Expr> vectors;
        if (size == vector_width_) {
            const int step = indices[1] - indices[0];
            if (step < 2 || !matches_pattern([&](int i) { return indices[0] + i * step; }) ||
                indices[0] % (step * vector_width_) >= step)
                return {};
            for (int i = 0; i < step; ++i) vectors.push_back(load_vector(indices[0] / step * step + i * vector_width_));
            return deinterleave(vectors, indices[0] % step, step);
        }
        const int count = size / vector_width_;
        if (size % vector_width_ != 0 || count < 2 ||
            !matches_pattern([&](int i) { return indices[i % count] + i / count; }))
            return {};
        for (int i = 0; i < count; ++i) vectors.push_back(load_vector(indices[i]));
        return interleave(vectors);
    }

    int vector_width_;
    Scope<> in_registers_;
};

}  // namespace

Stmt shuffle_in_registers(const Stmt &body, int vector_width) { return ShuffleInRegisters(vector_width).mutate(body); }

}  // namespace convc
