// Running external programs, and functions in child processes.
#include <unistd.h>

#include <csignal>
#include <stdexcept>
#include <string>

#include <gmock/gmock.h>

#include "support/error.h"
#include "support/process.h"
#include "tests/common/helpers.h"

namespace convc {
namespace {

auto throws_error_containing(const char *text) {
    return testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(text));
}

TEST(Process, PassesArgumentsVerbatimAndReportsTheExitStatus) {
    EXPECT_EQ(run_program({"printf", "%s|", "two words", "$HOME;*", ""}), "two words|$HOME;*||");
    EXPECT_THAT([] { run_program({"sh", "-c", "echo the cause >&2; exit 3"}); },
                throws_error_containing("status 3:\nthe cause"));
}

TEST(Process, ReportsAChildsResultErrorCrashOrTimeout) {
    const std::string large(1 << 20, '\0');
    EXPECT_EQ(run_in_child([&] { return std::string(large); }), large);
    EXPECT_EQ(get_error_message([] { run_in_child([]() -> std::string { throw_input_error("invalid input"); }); }),
              "invalid input");
    EXPECT_THAT([] { run_in_child([] { return std::to_string(std::raise(SIGTERM)); }); },
                throws_error_containing("crashed"));
    EXPECT_THAT([] { run_in_child([] { return std::to_string(pause()); }, 0.05); },
                throws_error_containing("timed out after 0.05 s"));
}

}  // namespace
}  // namespace convc
