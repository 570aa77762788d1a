// A stress test of the thread pool and the tile scheduler, built with ThreadSanitizer. Tasks write non-atomic memory,
// so any missing synchronisation is reported as a data race.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

#include "runtime/tile_scheduler.h"

namespace {

std::atomic<int> failure_count;

void expect(bool condition, const char *message) {
    if (!condition && failure_count++ == 0) std::puts(message);
}

void check_parallel_for(const convc_pool *pool, int count) {
    std::vector<int> call_counts(count);
    const auto increment = [](void *argument, int index) { ++static_cast<int *>(argument)[index]; };
    pool->parallel_for(pool->context, count, increment, call_counts.data());
    expect(std::ranges::count(call_counts, 1) == count, "a task did not run exactly once");
}

void check_tile_scheduler(const convc_pool *pool) {
    const auto compute = [](const void *, const void *, const void *, void *output, void *workspace, const int64_t *,
                            int, int row, int, int) {
        *static_cast<int *>(workspace) = row;
        ++static_cast<int *>(output)[row];
        return 0;
    };
    constexpr int row_count = 200;
    const convc::Kernel kernel{{{1, 1, 1, 1}, 0, sizeof(int)}, nullptr, compute};
    std::vector<int> call_counts(row_count);
    std::vector<char> workspace(convc::get_workspace_bytes(kernel.shape, pool->threads));
    convc::run_tiles(kernel, convc::make_block_loops(kernel.shape.grid, 1, row_count, 1),
                     {.output = call_counts.data()}, workspace.data(), pool, pool->threads);
    expect(std::ranges::count(call_counts, 1) == row_count, "a block was not computed exactly once");
}

void run_stress_loop(convc_pool *pool) {
    const auto run_nested_call = [](void *pool_pointer, int) {
        check_parallel_for(static_cast<convc_pool *>(pool_pointer), 3);
    };
    for (int iteration = 0; iteration < 600; ++iteration) {
        check_parallel_for(pool, iteration % 9);
        check_tile_scheduler(pool);
        pool->parallel_for(pool->context, 2, run_nested_call, pool);
        if (iteration % 100 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));  // until the workers sleep
    }
}

/// Both tasks wait at a barrier, so this returns only if a sleeping worker wakes up.
void check_worker_wakeup(const convc_pool *pool) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    std::atomic<int> arrival_count = 0;
    const auto wait_at_barrier = [](void *argument, int) {
        auto &count = *static_cast<std::atomic<int> *>(argument);
        for (++count; count < 2;) std::this_thread::yield();
    };
    pool->parallel_for(pool->context, 2, wait_at_barrier, &arrival_count);
}

}  // namespace

int main() {
    expect(convc_pool_create(-1) == nullptr, "a negative number of threads was accepted");
    convc_pool_destroy(nullptr);
    for (const int threads : {0, 1, 2, 16}) {
        convc_pool_destroy(convc_pool_create(threads));
        convc_pool *pool = convc_pool_create(threads);
        if (threads == 0 && pool->threads > 1) check_worker_wakeup(pool);
        run_stress_loop(pool);
        std::vector<std::jthread> callers(3);
        for (std::jthread &caller : callers) caller = std::jthread(run_stress_loop, pool);
        callers.clear();
        convc_pool_destroy(pool);
    }
    return failure_count == 0 ? 0 : 1;
}
