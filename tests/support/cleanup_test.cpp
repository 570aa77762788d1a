// Cleanup on termination signals. Each test runs in a child of run_in_child, which installs the handlers.
#include "support/cleanup.h"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include <gmock/gmock.h>

#include "support/files.h"
#include "support/process.h"
#include "tests/common/helpers.h"

namespace convc {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Cleanup : public testing::Test {
protected:
    /// Runs `action` in a child whose temporary directories are in `directory`, and returns how the child terminated.
    std::string run_until_terminated(const std::function<void()> &action, double timeout_seconds = 60) const try {
        const auto run_action = [&] {
            setenv("TMPDIR", directory.path().c_str(), 1);
            const rlimit no_core_dump{};
            setrlimit(RLIMIT_CORE, &no_core_dump);
            action();
            return "completed";
        };
        return run_in_child(run_action, timeout_seconds);
    } catch (const std::runtime_error &error) {
        return error.what();
    }

    TemporaryDirectory directory;
};

TEST_F(Cleanup, TimeoutRemovesTheTemporaryDirectoriesOfNestedChildren) {
    const auto hang = []() -> std::string {
        const TemporaryDirectory temporary;
        write_file(temporary.path() / "file", "contents");
        while (true) pause();
    };
    EXPECT_THAT(run_until_terminated([&] { run_in_child(hang); }, 0.5), HasSubstr("timed out after 0.5 s"));
    EXPECT_THAT(list_directory(directory.path()), IsEmpty());
}

TEST_F(Cleanup, SignalDuringAWriteKeepsTheOldFileAndRemovesThePartialOne) {
    write_file(directory.path() / "file", "old");
    const auto exceed_file_size_limit = [&] {
        const rlimit limit{1000, 1000};
        setrlimit(RLIMIT_FSIZE, &limit);
        write_file(directory.path() / "file", std::string(100000, 'x'));
    };
    run_until_terminated(exceed_file_size_limit);
    const auto signal_before_commit = [&] {
        const StagedFile staged(directory.path() / "file", "new");
        std::raise(SIGTERM);
        while (true) pause();
    };
    EXPECT_THAT(run_until_terminated(signal_before_commit), HasSubstr("Terminated"));
    EXPECT_THAT(list_directory(directory.path()), ElementsAre("file"));
    EXPECT_EQ(read_file(directory.path() / "file"), "old");
}

TEST_F(Cleanup, DeferredTerminationLetsTheCriticalSectionFinish) {
    const auto write_after_signal = [&] {
        const auto lock = defer_termination();
        std::raise(SIGTERM);
        usleep(50'000);
        write_file(directory.path() / "file", "complete");
    };
    EXPECT_THAT(run_until_terminated(write_after_signal), HasSubstr("Terminated"));
    EXPECT_EQ(read_file(directory.path() / "file"), "complete");
}

}  // namespace
}  // namespace convc
