// Argument parsing, help, and the commands that write no files: explain, bench, verify and targets.
#include <nlohmann/json.hpp>

#include "support/text.h"
#include "tests/cli/command_test_fixture.h"

namespace convc {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using Commands = CommandTest;

TEST_F(Commands, ErrorsNameTheInvalidArgument) {
    write_file(get_path("bad.txt"), "a " + layer + "\nb " + layer + " groups=3\n");
    expect_failure(2, {}, "subcommand");
    expect_failure(2, {"genrate"}, "genrate");
    expect_failure(2, {"generate", layer}, "--output");
    expect_failure(2, {"generate", "-o", "out"}, "--layers");
    expect_failure(2, {"generate", "--layers", "bad.txt", "-o", "out"}, "bad.txt:2: groups");
    expect_failure(2, {"generate", "--layers", "absent.txt", "-o", "out"}, "absent.txt");
    expect_failure(2, {"generate", layer, "-o", "out", "--name", "../up"}, "../up");
    expect_failure(2, {"generate", layer, "-o", "out", "--target", "x86-64,arm64"}, "arm64");
    expect_failure(2, {"explain", layer, "--target", "x86-64-avx3"}, "x86-64-avx2");
    expect_failure(2, {"explain", layer, "--cpu", "abacus"}, "abacus");
    expect_failure(2, {"explain", layer, "--plan", "guess"}, "guess");
    expect_failure(2, {"explain", layer, "--threads", "0"}, "--threads");
    expect_failure(2, {"explain", layer, "--db", "absent.jsonl"}, "absent.jsonl");
    expect_failure(2, {"tune", layer, "--db", "t.jsonl", "--budget", "0"}, "--budget");
    expect_failure(2, {"tune", layer, "--db", "absent/t.jsonl"}, "absent/t.jsonl");
    EXPECT_FALSE(exists(get_path("out")));
}

TEST_F(Commands, EveryCommandHasHelp) {
    for (const std::string name : {"generate", "run", "verify", "tune", "board", "bench", "explain"}) {
        EXPECT_THAT(expect_success({name, "--help"}), AllOf(HasSubstr("--target"), HasSubstr("  convc " + name)));
    }
    EXPECT_THAT(expect_success({"--version"}), testing::StartsWith("convc 0."));
    EXPECT_THAT(expect_success({"targets"}), AllOf(HasSubstr("\nx86-64-avx2 "), HasSubstr("\narm64 ")));
}

TEST_F(Commands, ExplainListsPlansThatCanBeForced) {
    EXPECT_THAT(expect_success({"explain", "input=1x224x224x3", "filters=64", "kernel=7", "stride=2", "padding=same"}),
                AllOf(HasSubstr("1x112x112x64"), HasSubstr("top 2, bottom 3"), HasSubstr("lowest estimate")));
    const std::string listing = expect_success({"explain", layer, "--plans"});
    const std::vector<std::string_view> plans = split_lines(listing);
    ASSERT_GT(plans.size(), 1U);
    EXPECT_THAT(expect_success({"explain", layer, "--loops"}), AllOf(HasSubstr(plans.front()), HasSubstr("for ")));
    const auto rows =
        nlohmann::json::parse(expect_success({"bench", layer, "--json", "--plan", std::string(plans.back())}));
    ASSERT_EQ(rows.size(), 1U);
    EXPECT_EQ(rows[0]["name"], "conv");
    EXPECT_EQ(rows[0]["plan"], plans.back());
    EXPECT_GT(rows[0]["microseconds"], 0);
}

TEST_F(Commands, VerifyChecksEveryVariant) {
    const std::string out = expect_success({"verify", "input=1x4x4x8 filters=8 kernel=1x3", "--all-plans"});
    EXPECT_GT(split_lines(out).size(), 2U) << out;
    EXPECT_THAT(out, HasSubstr("kernels match the reference"));
}

}  // namespace
}  // namespace convc
