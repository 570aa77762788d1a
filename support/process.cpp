#include "support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <exception>
#include <system_error>
#include <thread>

#include <fmt/format.h>

#include "support/cleanup.h"
#include "support/error.h"

namespace convc {
namespace {

[[noreturn]] void throw_errno(const std::string &message) {
    throw std::system_error(errno, std::generic_category(), message);
}

/// Receives a child's output. Unlike a pipe, it never fills up, and reading does not wait for other children that
/// inherited it.
class MemoryFile {
public:
    MemoryFile() : descriptor(memfd_create("convc", MFD_CLOEXEC)) {
        if (descriptor < 0) throw_errno("cannot create an in-memory file");
    }
    MemoryFile(const MemoryFile &) = delete;
    MemoryFile &operator=(const MemoryFile &) = delete;
    ~MemoryFile() { close(descriptor); }

    bool append(std::string_view bytes) const {
        return write(descriptor, bytes.data(), bytes.size()) == std::ssize(bytes);
    }
    std::string read_contents() const {
        std::string bytes(static_cast<size_t>(lseek(descriptor, 0, SEEK_END)), '\0');
        if (pread(descriptor, bytes.data(), bytes.size(), 0) != std::ssize(bytes))
            throw_errno("cannot read the output of a child process");
        return bytes;
    }

    const int descriptor;
};

/// Owns a child process, and stops it if it is still running at destruction or on a termination signal.
class ChildProcess {
public:
    /// `start` creates the process and returns its id.
    explicit ChildProcess(const std::function<pid_t()> &start) : cleanup_([this] { stop(); }) {
        const auto lock = defer_termination();
        process_id_ = start();
    }

    /// Returns the status, as waitpid encodes it.
    int wait_for_exit() {
        // The child is reaped only under the lock, so that `stop` never signals a recycled process id.
        while (!has_exited(0) && errno == EINTR) {
        }
        terminate_if_signalled();
        const auto lock = defer_termination();
        int status = 0;
        if (waitpid(process_id_.exchange(0), &status, 0) < 0) throw_errno("cannot wait for a child process");
        return status;
    }

private:
    bool has_exited(int wait_flags) const {
        siginfo_t info{};
        return waitid(P_PID, process_id_, &info, WEXITED | WNOWAIT | wait_flags) == 0 && info.si_pid != 0;
    }

    /// SIGTERM comes first, so that the child can remove its own temporary files.
    void stop() const {
        using namespace std::chrono_literals;
        if (process_id_ == 0) return;
        const pid_t recipient = getpgid(process_id_) == process_id_ ? -process_id_ : process_id_.load();
        kill(recipient, SIGTERM);
        const auto deadline = std::chrono::steady_clock::now() + 2s;
        while (!has_exited(WNOHANG) && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(2ms);
        kill(recipient, SIGKILL);
        waitpid(process_id_, nullptr, 0);
    }

    std::atomic<pid_t> process_id_ = 0;
    ScopedCleanup cleanup_;
};

std::string describe_exit_status(int status) {
    if (WIFSIGNALED(status)) return fmt::format("crashed ({})", strsignal(WTERMSIG(status)));
    return fmt::format("failed with status {}", WEXITSTATUS(status));
}

pid_t spawn_program(std::vector<std::string> arguments, const std::filesystem::path &directory,
                    const MemoryFile &output) {
    const std::string name = arguments.front();
    // A relative program path is relative to the caller's working directory, not to `directory`.
    if (name.contains('/')) arguments.front() = std::filesystem::absolute(name);
    std::vector<char *> argv(arguments.size() + 1);
    std::ranges::transform(arguments, argv.begin(), [](std::string &argument) { return argument.data(); });

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output.descriptor, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output.descriptor, STDERR_FILENO);
    if (!directory.empty()) posix_spawn_file_actions_addchdir_np(&actions, directory.c_str());
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    // In its own process group, a compiler driver can be stopped together with its children. Without the handlers
    // nothing would stop it there, so it stays in the group that receives Ctrl-C.
    if (has_termination_handlers()) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    pid_t process_id = 0;
    const int error = posix_spawnp(&process_id, argv.front(), &actions, &attributes, argv.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error == ENOENT) throw_input_error("this command needs {}, which is not installed", name);
    if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + name);
    return process_id;
}

enum ChildStatus { child_succeeded, child_input_error = 64, child_exception, child_write_error };

/// Uses _exit, because the child must not flush the parent's buffers or run its destructors.
[[noreturn]] void exit_child(ChildStatus status, const MemoryFile &result, std::string_view text) {
    terminate_if_signalled();
    _exit(result.append(text) ? status : child_write_error);
}

[[noreturn]] void run_child_main(const std::function<std::string()> &work, double timeout_seconds,
                                 const MemoryFile &result) try {
    // These two signals must terminate the child even if the parent ignores them.
    std::signal(SIGTERM, SIG_DFL);
    std::signal(SIGALRM, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    install_termination_handlers();
    if (timeout_seconds > 0) {
        const auto microseconds = static_cast<long>(timeout_seconds * 1e6) + 1;
        const itimerval timer{{}, {microseconds / 1'000'000, microseconds % 1'000'000}};
        setitimer(ITIMER_REAL, &timer, nullptr);
    }
    exit_child(child_succeeded, result, work());
} catch (const InputError &error) {
    exit_child(child_input_error, result, error.what());
} catch (const std::exception &error) {
    exit_child(child_exception, result, error.what());
} catch (...) {
    exit_child(child_exception, result, "an unknown exception");
}

}  // namespace

std::string run_program(const std::vector<std::string> &arguments, const std::filesystem::path &directory) {
    const MemoryFile output;
    const int status = ChildProcess([&] { return spawn_program(arguments, directory, output); }).wait_for_exit();
    if (status == 0) return output.read_contents();
    throw std::runtime_error(
        fmt::format("{} {}:\n{}", arguments.front(), describe_exit_status(status), output.read_contents()));
}

std::string run_in_child(const std::function<std::string()> &work, double timeout_seconds) {
    const MemoryFile result;
    const auto fork_child = [&] {
        const pid_t process_id = fork();
        if (process_id < 0) throw_errno("cannot start a child process");
        if (process_id == 0) run_child_main(work, timeout_seconds, result);
        return process_id;
    };
    const int status = ChildProcess(fork_child).wait_for_exit();
    if (status == 0) return result.read_contents();
    if (WIFEXITED(status) && WEXITSTATUS(status) == child_input_error) throw InputError(result.read_contents());
    if (WIFEXITED(status) && WEXITSTATUS(status) == child_exception) throw std::runtime_error(result.read_contents());
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        throw std::runtime_error(fmt::format("timed out after {:.3g} s", timeout_seconds));
    throw std::runtime_error("a child process " + describe_exit_status(status));
}

}  // namespace convc
