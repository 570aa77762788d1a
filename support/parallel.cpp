#include "support/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <vector>

#include "runtime/threads.h"

namespace convc {

void run_in_parallel(std::span<const std::function<void()>> jobs) {
    std::vector<std::exception_ptr> exceptions(jobs.size());
    std::atomic<size_t> next_index = 0;
    const auto run_jobs = [&] {
        for (size_t index = next_index++; index < jobs.size(); index = next_index++) {
            try {
                jobs[index]();
            } catch (...) {
                exceptions[index] = std::current_exception();
                next_index = jobs.size();
            }
        }
    };
    std::vector<std::jthread> threads(std::min<size_t>(jobs.size(), get_usable_cpu_count()));
    for (std::jthread &thread : threads) thread = std::jthread(run_jobs);
    threads.clear();
    for (const std::exception_ptr &exception : exceptions)
        if (exception) std::rethrow_exception(exception);
}

}  // namespace convc
