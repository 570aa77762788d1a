// Cleanup that also runs when a signal terminates the process: removing temporary files and stopping child processes.
#pragma once

#include <functional>
#include <mutex>

namespace convc {

/// After this call, SIGINT, SIGTERM, SIGHUP, SIGPIPE and the other termination signals run every live ScopedCleanup,
/// newest first, and then terminate the process with the same signal. Signals that are ignored stay ignored, as nohup
/// requires. Only the owner of the process may call this; the Python module must not.
void install_termination_handlers();
bool has_termination_handlers();

/// Postpones termination by a signal until the lock is released. Do not block indefinitely while holding it.
[[nodiscard]] std::unique_lock<std::recursive_mutex> defer_termination();

/// Does not return if a termination signal has arrived. Call it before reporting an error that the signal may have
/// caused, such as EPIPE or the death of a child process.
void terminate_if_signalled();

/// Runs `action` once: in the destructor, or on another thread if a termination signal arrives first. A forked child
/// does not run its parent's actions on a signal. `action` must not throw.
class ScopedCleanup {
public:
    explicit ScopedCleanup(std::function<void()> action);
    ScopedCleanup(const ScopedCleanup &) = delete;
    ScopedCleanup &operator=(const ScopedCleanup &) = delete;
    ~ScopedCleanup();

private:
    std::function<void()> action_;
};

}  // namespace convc
