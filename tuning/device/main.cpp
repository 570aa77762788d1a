// The on-device tuner, which `convc board` builds. It checks and times each candidate as `convc tune` does,
// and prints a tuning record for the fastest on stdout. It may use only the sources that emit/CMakeLists.txt
// embeds.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <deque>
#include <functional>
#include <iterator>
#include <memory>
#include <string>
#include <vector>

#include "execution/timing.h"
#include "spec/check.h"
#include "tuning/device/tuning_task.h"

namespace convc {
namespace {

using Pool = std::unique_ptr<convc_pool, void (*)(convc_pool *)>;

Pool make_pool(const TuningTask &task) {
    return {task.thread_count > 1 ? convc_pool_create(task.thread_count) : nullptr, convc_pool_destroy};
}

/// A candidate with its packed weights, workspace and output. The buffers are initialised to NaN.
class BoundCandidate {
public:
    BoundCandidate(const CandidateKernel &kernel, const Operands &operands, const convc_pool *pool,
                   int evicted_cache_kib = 0)
        : kernel_(kernel), operands_(operands), pool_(pool),
          workspace_(ElementType::u8, static_cast<int64_t>(kernel.workspace_bytes)),
          output_(make_poisoned_tensor(operands.layer, Tensor::output)) {
        const auto packed_bytes = static_cast<int64_t>(kernel.packed_bytes);
        while (packed_copies_.size() < count_weight_copies(packed_bytes, evicted_cache_kib)) {
            Buffer &packed = packed_copies_.emplace_back(ElementType::u8, packed_bytes);
            pack_status_ =
                kernel.pack(operands.weights.data(), operands.bias.data(), operands.scale.data(), packed.data());
        }
    }

    int run() {
        if (++copy_index_ == packed_copies_.size()) copy_index_ = 0;
        return kernel_.run(operands_.input.data(), operands_.residual.data(), packed_copies_[copy_index_].data(),
                           output_.data(), workspace_.data(), pool_);
    }

    /// Returns an error message, or an empty string if the output matches `reference`.
    std::string check_output(const Reference &reference) {
        const int status = pack_status_ == CONVC_OK ? run() : pack_status_;
        return status == CONVC_OK ? compare(reference, output_).first_mismatch : convc_status_text(status);
    }

private:
    const CandidateKernel &kernel_;
    const Operands &operands_;
    const convc_pool *pool_;
    Buffer workspace_, output_;
    std::deque<Buffer> packed_copies_;
    size_t copy_index_ = 0;
    int pack_status_ = CONVC_OK;
};

void print_failure(const CandidateKernel &kernel, const char *cause) {
    std::fprintf(stderr, "  FAILED [%s]: %s\n", kernel.plan, cause);
}

/// Runs in a child process, so that a crash rejects only this candidate.
bool verify_candidate(const TuningTask &task, const CandidateKernel &kernel, const Operands &operands,
                      const Reference &reference) {
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        const std::string error = BoundCandidate(kernel, operands, make_pool(task).get()).check_output(reference);
        if (!error.empty()) print_failure(kernel, error.c_str());
        _exit(error.empty() ? 0 : 1);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        print_failure(kernel, std::strerror(errno));
        return false;
    }
    if (WIFSIGNALED(status)) print_failure(kernel, strsignal(WTERMSIG(status)));
    return status == 0;
}

void measure_and_print_record(const TuningTask &task, const std::vector<CandidateKernel> &kernels,
                              const Operands &operands) {
    const Pool pool = make_pool(task);
    std::deque<BoundCandidate> candidates;
    std::vector<std::function<void()>> calls;
    calls.reserve(kernels.size());
    for (const CandidateKernel &kernel : kernels) {
        BoundCandidate &candidate = candidates.emplace_back(kernel, operands, pool.get(), task.evicted_cache_kib);
        calls.emplace_back([&candidate] { candidate.run(); });
    }
    const auto [best_index, microseconds] = remeasure_candidates(calls);
    for (size_t index = 0; index < kernels.size(); ++index) {
        std::fprintf(stderr, "%c %12.2f us  %s\n", index == best_index ? '*' : ' ', microseconds[index],
                     kernels[index].plan);
    }
    const CandidateKernel &best = kernels[best_index];
    std::printf("%s%.3f%s\n", best.record_prefix, microseconds[best_index], best.record_suffix);
    std::fflush(stdout);  // so that an interrupted run keeps its completed records
}

int run_tuning_tasks() {
    size_t checked_count = 0, passed_count = 0;
    for (const TuningTask &task : get_tuning_tasks()) {
        const bool is_supported = task.candidates.front().get_isa_name() != nullptr;
        std::fprintf(stderr, "%s on %s%s\n", task.name, task.isa_name,
                     is_supported ? "" : ": skipped, because this CPU does not support the instruction set");
        if (!is_supported) continue;
        const Operands operands = make_random_operands(task.layer);
        const Reference reference = compute_sampled_reference(operands);
        std::vector<CandidateKernel> verified;
        std::ranges::copy_if(task.candidates, std::back_inserter(verified), [&](const CandidateKernel &kernel) {
            return verify_candidate(task, kernel, operands, reference);
        });
        checked_count += task.candidates.size();
        passed_count += verified.size();
        if (!verified.empty()) measure_and_print_record(task, verified, operands);
    }
    std::fprintf(stderr, "%zu of %zu kernels match the reference\n", passed_count, checked_count);
    if (std::ferror(stdout) != 0) {
        std::fputs("cannot write the records to stdout\n", stderr);
        return 2;
    }
    return checked_count > 0 && passed_count == checked_count ? 0 : 1;
}

}  // namespace
}  // namespace convc

int main(int argc, char **argv) {
    if (argc == 1) return convc::run_tuning_tasks();
    std::fprintf(stderr, "usage: %s >> tuning.jsonl\nChecks and times the kernels that it was built with.\n", argv[0]);
    return 2;
}
