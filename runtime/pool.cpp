// The built-in thread pool.
//
// A call's task indices are partitioned into one range per thread. A range goes to the same thread on every call, so
// its data stay in that core's cache. The caller never waits for a worker to start: after finishing its own range, it
// runs every range that is still unclaimed. A sleeping or preempted worker therefore delays only its own range.
//
// A forked child inherits the pool's memory but not its threads. The pool detects this from a process generation number
// and starts new workers on the child's first parallel call.
#include <stdint.h>
#include <stdlib.h>

#include "runtime/convc.h"
#include "runtime/linkage.h"
#include "runtime/threads.h"

namespace convc {
namespace {

// An idle worker spins for roughly 0.1 ms before it sleeps, which covers the interval between the layers of a network.
constexpr int spins_before_sleep = 8192, spins_between_yields = 512;

struct TaskRange {
    void (*task)(void *argument, int index);
    void *argument;
    int begin, end;

    void run() const {
        for (int index = begin; index < end; ++index) task(argument, index);
    }
};

/// The state and the task range share a cache line, so posting work transfers one line. The alignment is 128 because
/// adjacent cache lines are prefetched in pairs.
class alignas(128) Worker {
public:
    bool start() {
        // After a fork, the members hold whatever the parent's threads last wrote, possibly a locked mutex.
        *this = {};
        caller_cpu = get_current_cpu();
        return thread.start<run_worker_loop>(this);
    }

    void post_work(const TaskRange &new_range) {
        range = new_range;
        __atomic_store_n(&caller_cpu, get_current_cpu(), __ATOMIC_RELAXED);
        set_state_and_notify(posted);
    }

    /// Runs the posted range on the calling thread, unless another thread has claimed it.
    void run_if_unclaimed() {
        int expected = posted;
        if (load_state() != posted ||
            !__atomic_compare_exchange_n(&state, &expected, running, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return;
        range.run();
        __atomic_store_n(&state, idle, __ATOMIC_RELEASE);
    }

    void wait_until_idle() const {
        for (unsigned spin_count = 1; load_state() != idle; ++spin_count) back_off(spin_count);
    }

    void stop() {
        set_state_and_notify(stopping);
        thread.join();
    }

private:
    enum State { idle, posted, running, stopping };

    static void back_off(unsigned spin_count) { spin_count % spins_between_yields == 0 ? yield_cpu() : cpu_relax(); }

    int load_state() const { return __atomic_load_n(&state, __ATOMIC_SEQ_CST); }

    // The caller writes `state` and then reads `is_sleeping`, and the worker does the reverse. Sequential consistency
    // guarantees that at least one of them sees the other's write.
    void set_state_and_notify(State new_state) {
        __atomic_store_n(&state, new_state, __ATOMIC_SEQ_CST);
        if (__atomic_exchange_n(&is_sleeping, false, __ATOMIC_SEQ_CST)) thread.wake();
    }

    /// Also returns after a wakeup for a range that the caller has since claimed, because more calls are likely.
    void wait_for_work() {
        const auto has_request = [this] {
            const int current_state = load_state();
            return current_state == posted || current_state == stopping;
        };
        for (unsigned spin_count = 1; spin_count <= spins_before_sleep; ++spin_count) {
            if (has_request()) return;
            back_off(spin_count);
        }
        __atomic_store_n(&is_sleeping, true, __ATOMIC_SEQ_CST);
        thread.wait_until([&] { return has_request() || !__atomic_load_n(&is_sleeping, __ATOMIC_SEQ_CST); });
    }

    static void run_worker_loop(void *argument) {
        auto &self = *static_cast<Worker *>(argument);
        while (self.load_state() != stopping) {
            migrate_from_cpu(__atomic_load_n(&self.caller_cpu, __ATOMIC_RELAXED));
            self.run_if_unclaimed();
            self.wait_for_work();
        }
    }

    int state, caller_cpu;
    bool is_sleeping;
    TaskRange range;
    WorkerThread thread;
};

/// Returns the address of a nonzero number that is greater in a forked child than in its parent, or null if the fork
/// handler cannot be registered.
const unsigned *get_process_generation() {
    static unsigned generation = 1;
    static bool is_registered;
    if (!__atomic_load_n(&is_registered, __ATOMIC_ACQUIRE)) {
        // Racing threads may each register the handler. A larger increment is harmless.
        if (!register_fork_handler([] { ++generation; })) return nullptr;
        __atomic_store_n(&is_registered, true, __ATOMIC_RELEASE);
    }
    return &generation;
}

struct Pool {
    convc_pool public_handle;
    Worker *workers;
    int max_worker_count, worker_count;
    /// A pointer, because another library's copy of this file, with its own counter, may destroy the pool.
    const unsigned *process_generation;
    unsigned worker_generation;  // the generation of the process that started the workers
    /// The generation of the process in which a call holds the workers, or 0. A lock that was held at a fork therefore
    /// counts as free in the child.
    unsigned lock_generation;

    bool has_live_workers() const { return worker_generation == *process_generation; }
    bool try_lock() {
        return __atomic_exchange_n(&lock_generation, *process_generation, __ATOMIC_ACQUIRE) != *process_generation;
    }
    void unlock() { __atomic_store_n(&lock_generation, 0, __ATOMIC_RELEASE); }

    /// Starts as many workers as the system allows, up to max_worker_count.
    void start_workers() {
        worker_generation = *process_generation;
        worker_count = 0;
        while (worker_count < max_worker_count && workers[worker_count].start()) ++worker_count;
    }
};

void run_on_pool(void *context, int count, void (*task)(void *, int), void *argument) {
    Pool &pool = *static_cast<Pool *>(context);
    // If another call holds the workers, the CPUs are busy anyway. Running inline also allows nested calls.
    if (count <= 1 || pool.max_worker_count == 0 || !pool.try_lock()) {
        TaskRange{task, argument, 0, count}.run();
        return;
    }
    if (!pool.has_live_workers()) pool.start_workers();
    const int range_count = count <= pool.worker_count ? count : pool.worker_count + 1;
    const auto get_range = [&](int64_t index) {
        return TaskRange{task, argument, static_cast<int>(count * index / range_count),
                         static_cast<int>(count * (index + 1) / range_count)};
    };
    for (int i = 0; i < range_count - 1; ++i) pool.workers[i].post_work(get_range(i + 1));
    get_range(0).run();
    for (int i = 0; i < range_count - 1; ++i) pool.workers[i].run_if_unclaimed();
    for (int i = 0; i < range_count - 1; ++i) pool.workers[i].wait_until_idle();
    pool.unlock();
}

}  // namespace
}  // namespace convc

CONVC_WEAK_EXPORT void convc_pool_destroy(convc_pool *pool) {
    if (!pool) return;
    auto *state = static_cast<convc::Pool *>(pool->context);
    for (int i = 0; state->has_live_workers() && i < state->worker_count; ++i) state->workers[i].stop();
    free(state);
}

CONVC_WEAK_EXPORT convc_pool *convc_pool_create(int threads) {
    using convc::Pool, convc::Worker;
    const unsigned *process_generation = convc::get_process_generation();
    if (threads < 0 || !process_generation) return nullptr;
    const int cpu_count = convc::get_usable_cpu_count();
    if (threads == 0) threads = cpu_count;
    // More threads than CPUs would only oversubscribe them.
    const int worker_count = (threads < cpu_count ? threads : cpu_count) - 1;

    auto *pool = static_cast<Pool *>(calloc(1, sizeof(Pool) + alignof(Worker) + worker_count * sizeof(Worker)));
    if (!pool) return nullptr;
    pool->public_handle = {convc::run_on_pool, pool, threads};
    auto *storage = reinterpret_cast<char *>(pool + 1);
    pool->workers = reinterpret_cast<Worker *>(storage + -reinterpret_cast<uintptr_t>(storage) % alignof(Worker));
    pool->max_worker_count = worker_count;
    pool->process_generation = process_generation;
    pool->start_workers();
    if (pool->worker_count == worker_count) return &pool->public_handle;
    convc_pool_destroy(&pool->public_handle);
    return nullptr;
}
