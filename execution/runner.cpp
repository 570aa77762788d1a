#include "execution/runner.h"

#include "execution/timing.h"
#include "planner/search.h"
#include "target/targets.h"

namespace convc {
namespace {

std::span<const std::byte> get_bytes(const Buffer &buffer) { return {buffer.data(), buffer.size_in_bytes()}; }

std::vector<Buffer> run_calls_in_qemu(std::span<const Call> calls) {
    std::vector<Buffer> outputs(calls.size());
    std::vector<EmulatedRun> runs(calls.size());
    for (size_t index = 0; index < calls.size(); ++index)
        runs[index] = make_emulated_run({calls[index].kernel}, *calls[index].operands, outputs[index]);
    run_emulated(runs);
    return outputs;
}

}  // namespace

EmulatedRun make_emulated_run(std::vector<PlannedKernel> kernels, const Operands &operands, Buffer &output) {
    output = make_poisoned_tensor(operands.layer, Tensor::output);
    return {.layer = {"", std::move(kernels)},
            .weights = get_bytes(operands.weights),
            .bias = get_bytes(operands.bias),
            .scale = get_bytes(operands.scale),
            .input = get_bytes(operands.input),
            .residual = get_bytes(operands.residual),
            .output = {output.data(), output.size_in_bytes()},
            .sizes = get_dynamic_sizes(operands.layer)};
}

BoundKernel::BoundKernel(const Problem &problem, std::shared_ptr<const Kernel> kernel, const Operands &operands)
    : executor_(problem, std::move(kernel)), operands_(&operands), sizes_(get_dynamic_sizes(operands.layer)),
      output_(make_poisoned_tensor(operands.layer, Tensor::output)) {
    executor_.pack(operands.weights.data(), operands.bias.data(), operands.scale.data());
}

Buffer &BoundKernel::run() {
    executor_.run(operands_->input.data(), operands_->residual.data(), output_.data(), sizes_);
    return output_;
}

double BoundKernel::measure_microseconds(int batch_count, double batch_seconds) {
    return measure_min_microseconds([this] { run(); }, batch_count, batch_seconds);
}

std::function<void()> make_timed_call(BoundKernel kernel) {
    return [shared_kernel = std::make_shared<BoundKernel>(std::move(kernel))] { shared_kernel->run(); };
}

std::vector<Buffer> run_calls(std::span<const Call> calls) {
    if (!calls.empty() && !host_supports_isa(calls.front().kernel.problem.isa)) return run_calls_in_qemu(calls);
    std::vector<Buffer> outputs;
    for (const Call &call : calls) {
        auto [problem, plan] = call.kernel;
        problem.cold_weights = false;  // copies of the weights matter only for timing
        BoundKernel bound(problem, jit_compile(problem, plan), *call.operands);
        outputs.push_back(std::move(bound.run()));
    }
    return outputs;
}

void warm_up_compiler() {
    const Problem minimal_problem{Layer{}, get_host_isa(), get_host_cpu()};
    jit_compile(minimal_problem, find_candidates(minimal_problem).front().plan);
}

Layer bind_benchmark_sizes(const Layer &layer) { return bind_dynamic_dims(layer, 1, 224, 224); }

Operands make_benchmark_operands(const Layer &layer) { return make_random_operands(bind_benchmark_sizes(layer)); }

}  // namespace convc
