// The actions are not async-signal-safe, so the signal handler only wakes a thread that runs them.
#include "support/cleanup.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <ranges>
#include <thread>
#include <utility>
#include <vector>

namespace convc {
namespace {

struct CleanupState {
    CleanupState() { sem_init(&signal_arrived, 0, 0); }

    std::recursive_mutex mutex;
    std::vector<const std::function<void()> *> actions;  // oldest first
    std::atomic<bool> has_handlers = false;
    std::atomic<int> pending_signal = 0;
    sem_t signal_arrived{};
};

/// The state is never freed, because the cleanup thread outlives static destructors. A forked child gets a new one: the
/// parent's actions are not the child's to run, and a thread that the child lacks may hold the mutex.
CleanupState &get_state() {
    static CleanupState *state = [] {
        pthread_atfork(nullptr, nullptr, [] { state = new CleanupState; });
        return new CleanupState;
    }();
    return *state;
}

void handle_signal(int signal_number) {
    const int saved_errno = errno;
    CleanupState &state = get_state();
    if (int none = 0; state.pending_signal.compare_exchange_strong(none, signal_number))
        sem_post(&state.signal_arrived);
    errno = saved_errno;
}

void run_cleanup_thread() {
    while (true) {
        sem_wait(&get_state().signal_arrived);
        terminate_if_signalled();
    }
}

}  // namespace

void install_termination_handlers() {
    if (get_state().has_handlers.exchange(true)) return;
    std::thread(run_cleanup_thread).detach();
    for (const int signal_number :
         {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGALRM, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ}) {
        struct sigaction action{};
        sigaction(signal_number, nullptr, &action);
        if (action.sa_handler == SIG_IGN) continue;
        action.sa_handler = handle_signal;
        action.sa_flags = SA_RESTART;
        sigaction(signal_number, &action, nullptr);
    }
}

bool has_termination_handlers() { return get_state().has_handlers; }

std::unique_lock<std::recursive_mutex> defer_termination() { return std::unique_lock(get_state().mutex); }

void terminate_if_signalled() {
    const int signal_number = get_state().pending_signal;
    if (signal_number == 0) return;
    // The lock is never released, so other threads block before they create another file or process.
    const auto lock = defer_termination();
    for (const std::function<void()> *action : std::views::reverse(get_state().actions)) (*action)();
    std::signal(signal_number, SIG_DFL);
    std::raise(signal_number);
    _exit(128 + signal_number);  // process 1 of a container is immune to the default action
}

ScopedCleanup::ScopedCleanup(std::function<void()> action) : action_(std::move(action)) {
    const auto lock = defer_termination();
    get_state().actions.push_back(&action_);
}

ScopedCleanup::~ScopedCleanup() {
    const auto lock = defer_termination();
    action_();
    std::erase(get_state().actions, &action_);
}

}  // namespace convc
