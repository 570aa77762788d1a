#include "execution/executor.h"

#include <algorithm>
#include <vector>

#include "emit/descriptor.h"
#include "execution/timing.h"
#include "runtime/weight_checks.h"
#include "support/error.h"

namespace convc {

void require_ok(int status) {
    if (status != CONVC_OK) throw InputError(convc_status_text(status));
}

void pack_or_throw(const Descriptor &layer, const void *weights, const void *bias, const void *scale, void *packed) {
    const int status = pack_layer(layer, weights, bias, scale, packed);
    if (status != CONVC_BAD_WEIGHTS) return require_ok(status);
    const SumOverflow overflow = find_sum_overflow(layer, weights, bias);
    if (overflow.filter < 0) throw_input_error("a weight, a bias or a scale is not finite");
    throw_input_error(
        "bias[{}] is {}, so the 32-bit sum of that filter could overflow; with its weights and input_zero, "
        "the limit is {}",
        overflow.filter, overflow.bias, overflow.bias_limit);
}

DynamicSizes get_dynamic_sizes(const Layer &static_layer) {
    DynamicSizes sizes{static_layer.batch, static_layer.rows.input, static_layer.columns.input, {}};
    for (const Tensor tensor : all_tensors)
        std::copy_n(to_memory_order(static_layer.layout, static_layer.strides(tensor)).of_axis, 3,
                    sizes.pitches[static_cast<int>(tensor)]);
    return sizes;
}

LoadedKernel::LoadedKernel(const Problem &problem, std::shared_ptr<const Kernel> code)
    : code_(std::move(code)), isa_kernel_{get_runtime_isa_index(problem.isa), 1, *code_},
      descriptor_(make_descriptor(problem, {&isa_kernel_, 1})) {}

struct Executor::State {
    State(const Problem &problem, std::shared_ptr<const Kernel> code)
        : kernel(problem, std::move(code)),
          packed(count_weight_copies(get_packed_bytes(layer), problem.cold_weights ? problem.cpu.l3_kib : 0),
                 std::vector(get_packed_bytes(layer), poison_byte)),
          workspace(get_workspace_bytes(layer), poison_byte),
          pool(problem.threads > 1 ? convc_pool_create(problem.threads) : nullptr, convc_pool_destroy) {}

    // A kernel that reads uninitialised memory then produces NaN, and fails its check deterministically.
    static constexpr std::byte poison_byte{0xff};

    LoadedKernel kernel;
    const Descriptor &layer = kernel.get_descriptor();
    std::vector<std::vector<std::byte>> packed;
    size_t call_count = 0;
    std::vector<std::byte> workspace;
    std::unique_ptr<convc_pool, void (*)(convc_pool *)> pool;
};

Executor::Executor(const Problem &problem, std::shared_ptr<const Kernel> kernel)
    : state(std::make_unique<State>(problem, std::move(kernel))) {}
Executor::Executor(Executor &&) noexcept = default;
Executor &Executor::operator=(Executor &&) noexcept = default;
Executor::~Executor() = default;

void Executor::pack(const void *weights, const void *bias, const void *scale) {
    for (auto &packed : state->packed) pack_or_throw(state->layer, weights, bias, scale, packed.data());
}

void Executor::run(const void *input, const void *residual, void *output, const DynamicSizes &sizes) {
    const auto &packed = state->packed[state->call_count++ % state->packed.size()];
    require_ok(run_layer(state->layer, input, residual, packed.data(), output, state->workspace.data(), &sizes,
                         state->pool.get()));
}

}  // namespace convc
