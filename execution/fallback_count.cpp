#include "execution/fallback_count.h"

#include "execution/runner.h"

namespace convc {

FallbackCount count_fallback_blocks(Problem problem, const Kernel &kernel, const Operands &operands) {
    // ComputeBlock has no argument for a context.
    static thread_local ComputeBlock compute;
    static thread_local FallbackCount count;
    compute = kernel.compute;
    count = {};
    const ComputeBlock compute_and_count = [](auto... arguments) {
        const int uses_fallback = compute(arguments...);
        ++count.block_count;
        count.fallback_block_count += uses_fallback;
        return uses_fallback;
    };
    problem.threads = 1;
    problem.cold_weights = false;
    BoundKernel(problem, std::make_shared<Kernel>(kernel.shape, kernel.pack, compute_and_count), operands).run();
    return count;
}

}  // namespace convc
