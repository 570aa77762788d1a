#include "tests/common/kernel_test_case.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <mutex>
#include <random>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "emit/descriptor.h"
#include "execution/fallback_count.h"
#include "execution/runner.h"
#include "planner/search.h"
#include "spec/layer_text.h"
#include "support/error.h"
#include "support/process.h"
#include "target/targets.h"

namespace convc {
namespace {

constexpr double timeout_seconds_per_case = 120;
constexpr size_t cases_per_program = 24;

/// Copies of buffers that start or end at a guard page. They are freed when the child process exits.
struct GuardPageAllocator {
    bool has_guard_after;

    void *allocate(size_t size, const void *contents = nullptr) const {
        if (size == 0) return nullptr;
        const size_t page_size = getpagesize(), mapped_size = (size + page_size - 1) / page_size * page_size;
        auto *start = static_cast<char *>(
            mmap(nullptr, mapped_size + 2 * page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        mprotect(start + page_size, mapped_size, PROT_READ | PROT_WRITE);
        std::memset(start + page_size, 0xff, mapped_size);
        char *bytes = start + page_size + (has_guard_after ? mapped_size - size : 0);
        return contents ? std::memcpy(bytes, contents, size) : bytes;
    }
    void *allocate(const Buffer &buffer) const { return allocate(buffer.size_in_bytes(), buffer.data()); }
};

Buffer run_with_guard_pages(const Problem &problem, const Kernel &kernel, const KernelTestRun &run,
                            GuardPageAllocator allocator) {
    const IsaKernel isa_kernel{get_runtime_isa_index(problem.isa), 1, kernel};
    const Descriptor layer = make_descriptor(problem, {&isa_kernel, 1});
    const Operands &operands = run.operands;
    const DynamicSizes sizes = get_dynamic_sizes(operands.layer);
    Buffer result = make_poisoned_tensor(operands.layer, Tensor::output);
    void *packed = allocator.allocate(get_packed_bytes(layer)), *residual = allocator.allocate(operands.residual);
    void *output = run.output_is_residual ? residual : allocator.allocate(result);
    const std::unique_ptr<convc_pool, void (*)(convc_pool *)> pool(convc_pool_create(problem.threads),
                                                                   convc_pool_destroy);
    int status = pack_layer(layer, allocator.allocate(operands.weights), allocator.allocate(operands.bias),
                            allocator.allocate(operands.scale), packed);
    if (status == CONVC_OK) {
        status = run_layer(layer, allocator.allocate(operands.input), residual, packed, output,
                           allocator.allocate(get_workspace_bytes(layer)), &sizes, pool.get());
    }
    if (status != CONVC_OK) throw std::runtime_error(convc_status_text(status));
    std::memcpy(result.data(), output, result.size_in_bytes());
    return result;
}

std::string describe_mismatch(const KernelTestRun &run, const Buffer &output) {
    const Comparison comparison = compare(compute_reference(run.operands), output, run.tolerance);
    if (comparison.passed()) return "";
    const Layer &layer = run.operands.layer;
    return fmt::format("{}, input {}{}: {} wrong, error {:.1e}; {}\n", run.label,
                       format_shape(layer.layout, layer.extents(Tensor::input)),
                       run.output_is_residual ? ", output is residual" : "", comparison.mismatch_count,
                       comparison.relative_error, comparison.first_mismatch);
}

std::string run_natively(const KernelTestCase &test_case) {
    const auto &[problem, plan] = test_case.kernel;
    const std::shared_ptr<const Kernel> kernel = jit_compile_with_assertions(problem, plan);
    std::string failures;
    for (const KernelTestRun &run : test_case.runs) {
        const Buffer output = run_with_guard_pages(problem, *kernel, run, {.has_guard_after = true});
        failures += describe_mismatch(run, output);
        if (run_with_guard_pages(problem, *kernel, run, {.has_guard_after = false}) != output)
            failures += "a second call gave other bits\n";
        if (run.forbids_fallback && count_fallback_blocks(problem, *kernel, run.operands).fallback_block_count > 0)
            failures += run.label + ": a block took the fallback\n";
    }
    return failures;
}

std::string run_under_qemu(std::span<const KernelTestCase> test_cases) {
    std::vector<Call> calls;
    for (const KernelTestCase &test_case : test_cases) {
        for (const KernelTestRun &run : test_case.runs) calls.push_back({test_case.kernel, &run.operands});
    }
    const std::vector<Buffer> outputs = run_calls(calls);
    auto output = outputs.begin();
    std::string failures;
    for (const KernelTestCase &test_case : test_cases) {
        for (const KernelTestRun &run : test_case.runs) failures += describe_mismatch(run, *output++);
    }
    return failures;
}

std::string run_with_timeout(const std::function<std::string()> &action, size_t case_count = 1) {
    try {
        return run_in_child(action, timeout_seconds_per_case * static_cast<double>(case_count));
    } catch (const std::runtime_error &error) {
        return error.what();
    }
}

void report_failures(const KernelTestCase &test_case, const std::string &failures) {
    if (failures.empty()) return;
    const auto &[problem, plan] = test_case.kernel;
    ADD_FAILURE() << fmt::format("{}\nconvc verify '{}' --target {} --cpu {} --threads {} --plan '{}'\n{}",
                                 test_case.origin, to_string(problem.layer), problem.isa.name, problem.cpu.name,
                                 problem.threads, to_string(plan), failures);
}

/// Bisects a failing batch to find the failing cases.
void check_under_qemu(std::span<const KernelTestCase> test_cases) {
    const std::string failures = run_with_timeout([&] { return run_under_qemu(test_cases); }, test_cases.size());
    if (failures.empty()) return;
    if (test_cases.size() == 1) return report_failures(test_cases.front(), failures);
    check_under_qemu(test_cases.first(test_cases.size() / 2));
    check_under_qemu(test_cases.subspan(test_cases.size() / 2));
}

bool keeps_integers_exact(const Activation &activation) {
    using enum Activation::Kind;
    return activation.kind == none || activation.kind == relu || activation.kind == relu6 || activation.kind == clamp;
}

}  // namespace

Problem make_problem(const Layer &layer, const Isa &isa, int threads) {
    return {layer, isa, get_cpu_by_name(isa.generic_cpu), threads};
}

bool is_legal(const Problem &problem, const Plan &plan) {
    try {
        require_legal(problem, plan);
    } catch (const InputError &) {
        return false;
    }
    return true;
}

std::vector<Isa> get_runnable_isas() {
    std::vector<Isa> isas;
    std::ranges::copy_if(get_all_isas(), std::back_inserter(isas), can_run_isa);
    return isas;
}

KernelTestRun make_tightest_tolerance_run(const Layer &fixed, const Plan &plan, uint32_t seed) {
    // Sums of i8 weights are exact over their whole range, where saturating instructions would show.
    if (plan.algorithm != "direct" || fixed.is_quantized() || !keeps_integers_exact(fixed.activation))
        return {"random values", make_random_operands(fixed, Values::random, seed)};
    return {"small integers", make_random_operands(fixed, Values::small_integers, seed), 0};
}

KernelTestRun make_non_finite_run(const Layer &fixed, uint32_t seed) {
    KernelTestRun run{"NaN and infinities", make_random_operands(fixed, Values::random, seed)};
    if (is_integer(fixed.input_type)) return run;
    std::vector<int64_t> offsets;
    for_each_element(run.operands.layer, Tensor::input, [&](int64_t offset) { offsets.push_back(offset); });
    std::mt19937 engine(seed);
    constexpr double infinity = std::numeric_limits<double>::infinity();
    for (const double value : {std::numeric_limits<double>::quiet_NaN(), infinity, -infinity})
        run.operands.input.set(offsets[engine() % offsets.size()], value);
    return run;
}

KernelTestRun make_ill_conditioned_run(const Layer &fixed, const Distribution &input, const Distribution &weights,
                                       Rng &rng) {
    KernelTestRun run{fmt::format("{} and {}", input.name, weights.name),
                      make_random_operands(fixed, Values::random, rng.uniform_int(1, 1000))};
    input.apply(run.operands, rng);
    weights.apply(run.operands, rng);
    return run;
}

void expect_matches_reference(std::span<const KernelTestCase> test_cases) {
    static std::once_flag is_warm;
    std::call_once(is_warm, warm_up_compiler);
    std::vector<KernelTestCase> emulated;
    for (const KernelTestCase &test_case : test_cases) {
        ASSERT_FALSE(test_case.runs.empty()) << test_case.origin;
        if (host_supports_isa(test_case.kernel.problem.isa)) {
            report_failures(test_case, run_with_timeout([&] { return run_natively(test_case); }));
        } else {
            emulated.push_back(test_case);
        }
    }
    for (size_t first = 0; first < emulated.size(); first += cases_per_program)
        check_under_qemu(std::span(emulated).subspan(first, std::min(cases_per_program, emulated.size() - first)));
}

}  // namespace convc
