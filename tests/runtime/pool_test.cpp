// The built-in thread pool across fork. tests/programs/pool_stress.cpp tests it for data races.
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <functional>
#include <latch>
#include <thread>

#include <gmock/gmock.h>

#include "runtime/convc.h"

namespace convc {
namespace {

/// Returns whether `work` returns true in a forked child within the timeout.
bool run_in_forked_child(const std::function<bool()> &work) {
    constexpr unsigned timeout_seconds = 20;
    const pid_t child = fork();
    if (child == 0) {
        alarm(timeout_seconds);
        _exit(work() ? 0 : 1);
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

void run_parallel_for(const convc_pool *pool, int task_count, std::function<void()> task) {
    const auto call_task = [](void *function, int) { (*static_cast<std::function<void()> *>(function))(); };
    pool->parallel_for(pool->context, task_count, call_task, &task);
}

/// Returns only if the pool runs two tasks concurrently.
void run_two_concurrent_tasks(const convc_pool *pool) {
    std::latch barrier(2);
    run_parallel_for(pool, 2, [&] { barrier.arrive_and_wait(); });
}

class PoolAfterFork : public testing::Test {
protected:
    void SetUp() override {
        if (pool->threads < 2) GTEST_SKIP() << "needs two CPUs";
    }
    void TearDown() override { convc_pool_destroy(pool); }

    static void wait_until_workers_sleep() { std::this_thread::sleep_for(std::chrono::milliseconds(200)); }

    bool use_and_destroy_in_child() {
        return run_in_forked_child([this] {
            run_two_concurrent_tasks(pool);
            convc_pool_destroy(pool);
            return true;
        });
    }

    convc_pool *pool = convc_pool_create(0);
};

TEST_F(PoolAfterFork, CanBeDestroyedWithoutACall) {
    wait_until_workers_sleep();
    EXPECT_TRUE(run_in_forked_child([this] {
        convc_pool_destroy(pool);
        return true;
    }));
}

TEST_F(PoolAfterFork, RunsInParallelInParentChildAndGrandchild) {
    wait_until_workers_sleep();
    EXPECT_TRUE(use_and_destroy_in_child());
    EXPECT_TRUE(run_in_forked_child([this] {
        run_two_concurrent_tasks(pool);
        wait_until_workers_sleep();
        return use_and_destroy_in_child();
    }));
    run_two_concurrent_tasks(pool);
}

TEST_F(PoolAfterFork, RunsInParallelIfAnotherThreadWasInACall) {
    std::latch tasks_started(2), child_finished(1);
    const std::jthread caller([&] {
        run_parallel_for(pool, 2, [&] {
            tasks_started.count_down();
            child_finished.wait();
        });
    });
    tasks_started.wait();
    EXPECT_TRUE(use_and_destroy_in_child());
    child_finished.count_down();
}

TEST_F(PoolAfterFork, RunsInParallelIfForkedAtAnyPointOfACall) {
    const std::jthread caller([&](const std::stop_token &token) {
        while (!token.stop_requested()) run_parallel_for(pool, pool->threads, [] {});
    });
    for (int iteration = 0; iteration < 50; ++iteration) ASSERT_TRUE(use_and_destroy_in_child()) << iteration;
}

}  // namespace
}  // namespace convc
