// The operating-system primitives of the thread pool, for POSIX and Windows. A WorkerThread must be zero-initialised.
#pragma once

#if defined(_WIN32)
#include <windows.h>
#else
#include <pthread.h>
#include <sched.h>
#include <unistd.h>
#endif

namespace convc {

/// The spin-wait hint.
inline void cpu_relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb");  // `yield` is a no-op on most cores
#endif
}

#if defined(__linux__)
inline int get_current_cpu() { return sched_getcpu(); }

/// Migrates this thread if it runs on `cpu` and its affinity mask allows another. Linux, especially in a virtual
/// machine, often wakes a thread on the waker's CPU and takes tens of milliseconds to rebalance the two.
inline void migrate_from_cpu(int cpu) {
    cpu_set_t allowed_cpus;
    if (cpu < 0 || cpu != get_current_cpu() || sched_getaffinity(0, sizeof allowed_cpus, &allowed_cpus) != 0) return;
    cpu_set_t other_cpus = allowed_cpus;
    CPU_CLR(cpu, &other_cpus);
    if (sched_setaffinity(0, sizeof other_cpus, &other_cpus) == 0)
        sched_setaffinity(0, sizeof allowed_cpus, &allowed_cpus);
}
#else
inline int get_current_cpu() { return -1; }
inline void migrate_from_cpu(int) {}
#endif

#if defined(_WIN32)

inline int get_usable_cpu_count() { return static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)); }
inline void yield_cpu() { SwitchToThread(); }
inline bool register_fork_handler(void (*)()) { return true; }  // Windows has no fork

class WorkerThread {
public:
    template <void (*body)(void *)>
    bool start(void *argument) {
        struct Entry {
            static DWORD WINAPI call(void *entry_argument) {
                body(entry_argument);
                return 0;
            }
        };
        handle = CreateThread(nullptr, 0, Entry::call, argument, 0, nullptr);
        return handle != nullptr;
    }
    void join() {
        WaitForSingleObject(handle, INFINITE);
        CloseHandle(handle);
    }
    template <typename Predicate>
    void wait_until(Predicate predicate) {
        AcquireSRWLockExclusive(&mutex);
        while (!predicate()) SleepConditionVariableSRW(&condition, &mutex, INFINITE, 0);
        ReleaseSRWLockExclusive(&mutex);
    }
    void wake() {
        AcquireSRWLockExclusive(&mutex);
        ReleaseSRWLockExclusive(&mutex);
        WakeConditionVariable(&condition);
    }

private:
    HANDLE handle;
    SRWLOCK mutex;
    CONDITION_VARIABLE condition;
};

#else

inline int get_usable_cpu_count() {
#if defined(__linux__)
    cpu_set_t allowed_cpus;
    if (sched_getaffinity(0, sizeof allowed_cpus, &allowed_cpus) == 0) return CPU_COUNT(&allowed_cpus);
#endif
    const long online_count = sysconf(_SC_NPROCESSORS_ONLN);
    return online_count > 1 ? static_cast<int>(online_count) : 1;
}
inline void yield_cpu() { sched_yield(); }

/// Makes every later fork call `handler` in the child.
inline bool register_fork_handler(void (*handler)()) { return pthread_atfork(nullptr, nullptr, handler) == 0; }

class WorkerThread {
public:
    template <void (*body)(void *)>
    bool start(void *argument) {
        pthread_mutex_init(&mutex, nullptr);
        pthread_cond_init(&condition, nullptr);
        const auto entry = [](void *entry_argument) -> void * {
            body(entry_argument);
            return nullptr;
        };
        return pthread_create(&handle, nullptr, entry, argument) == 0;
    }
    void join() {
        pthread_join(handle, nullptr);
        pthread_cond_destroy(&condition);
        pthread_mutex_destroy(&mutex);
    }
    template <typename Predicate>
    void wait_until(Predicate predicate) {
        pthread_mutex_lock(&mutex);
        while (!predicate()) pthread_cond_wait(&condition, &mutex);
        pthread_mutex_unlock(&mutex);
    }
    /// Call after making the predicate true. Acquiring the mutex prevents a lost wakeup: a thread that evaluated the
    /// predicate as false holds the mutex until it waits.
    void wake() {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
        pthread_cond_signal(&condition);
    }

private:
    pthread_t handle;
    pthread_mutex_t mutex;
    pthread_cond_t condition;
};

#endif

}  // namespace convc
