// Runs planned kernels on Operands, natively or under qemu.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "execution/emulator.h"
#include "execution/executor.h"
#include "spec/operands.h"

namespace convc {

/// A JIT-compiled kernel with packed weights and its own output buffer. The operands must outlive it.
class BoundKernel {
public:
    BoundKernel(const Problem &problem, std::shared_ptr<const Kernel> kernel, const Operands &operands);

    Buffer &run();
    /// The time per call, from measure_min_microseconds.
    double measure_microseconds(int batch_count = 7, double batch_seconds = 0.02);

private:
    Executor executor_;
    const Operands *operands_;
    DynamicSizes sizes_;
    Buffer output_;
};

/// A function that owns the kernel and runs it, for timing.h.
std::function<void()> make_timed_call(BoundKernel kernel);

struct Call {
    PlannedKernel kernel;
    const Operands *operands;
};

/// Returns the output of each call. All must have the same instruction set. If the host does not support it, they run
/// under qemu.
std::vector<Buffer> run_calls(std::span<const Call> calls);

/// Makes an argument for run_emulated. `output` is set to a poisoned tensor, and later receives the result.
EmulatedRun make_emulated_run(std::vector<PlannedKernel> kernels, const Operands &operands, Buffer &output);

/// Triggers Halide's one-time initialisation. Calling this before forking saves that time in every child.
void warm_up_compiler();

/// Binds dynamic sizes to the default for benchmarks: one image of about 224 x 224.
Layer bind_benchmark_sizes(const Layer &layer);
Operands make_benchmark_operands(const Layer &layer);

}  // namespace convc
