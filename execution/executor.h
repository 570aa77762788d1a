// Runs JIT-compiled kernels in this process, on the same runtime that generated libraries use.
#pragma once

#include <memory>

#include "runtime/run.h"
#include "schedules/common/problem.h"

namespace convc {

/// Throws an InputError with the status text unless `status` is CONVC_OK.
void require_ok(int status);

/// Calls pack_layer, and throws an InputError that names the cause if it fails.
void pack_or_throw(const Descriptor &layer, const void *weights, const void *bias, const void *scale, void *packed);

/// The sizes and pitches of a static layer, as arguments for a kernel that was compiled with dynamic ones.
DynamicSizes get_dynamic_sizes(const Layer &static_layer);

/// A JIT-compiled kernel, and a Descriptor in which it is the only kernel.
class LoadedKernel {
public:
    LoadedKernel(const Problem &problem, std::shared_ptr<const Kernel> code);
    LoadedKernel(const LoadedKernel &) = delete;
    LoadedKernel &operator=(const LoadedKernel &) = delete;

    const Descriptor &get_descriptor() const { return descriptor_; }

private:
    std::shared_ptr<const Kernel> code_;
    IsaKernel isa_kernel_;
    Descriptor descriptor_;
};

/// A JIT-compiled kernel with its packed weights, its workspace and a pool of `problem.threads` threads. Pointers are
/// as in a generated header, and null for unused operands. A status other than CONVC_OK is thrown as an InputError.
class Executor {
public:
    Executor(const Problem &problem, std::shared_ptr<const Kernel> kernel);
    Executor(Executor &&) noexcept;
    Executor &operator=(Executor &&) noexcept;
    ~Executor();

    void pack(const void *weights, const void *bias = nullptr, const void *scale = nullptr);
    /// Not thread-safe, because there is one workspace.
    void run(const void *input, const void *residual, void *output, const DynamicSizes &sizes = {});

private:
    struct State;
    std::unique_ptr<State> state;
};

}  // namespace convc
