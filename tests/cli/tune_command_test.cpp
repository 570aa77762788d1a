// `convc tune`, and how other commands use its records.
#include <algorithm>

#include "support/text.h"
#include "tests/cli/command_test_fixture.h"

namespace convc {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

using TuneCommand = CommandTest;

TEST_F(TuneCommand, RecordsEachLayerOnceForOtherCommands) {
    write_file(get_path("t.jsonl"), "{\"version\": 1, \"lay");
    expect_failure(1, {"generate", layer, "-o", "out", "--db", "t.jsonl", "--require-db"}, "conv: no tuning record");
    write_file(get_path("net.txt"), "a " + layer + "\nb " + layer + " weights=oihw\n");
    const ProcessResult first = run_command({"tune", "--layers", "net.txt", "--db", "t.jsonl", "--budget", "0.01"});
    EXPECT_EQ(first.status, 0);
    EXPECT_THAT(first.err, HasSubstr("t.jsonl:1: skipping"));
    EXPECT_THAT(first.out, AllOf(HasSubstr("untuned"), HasSubstr("skipped")));
    const auto count_lines = [&] { return std::ranges::count(read_file(get_path("t.jsonl")), '\n'); };
    EXPECT_EQ(count_lines(), 2);
    expect_success({"tune", layer, "--db", "t.jsonl", "--budget", "0.01"});
    EXPECT_EQ(count_lines(), 2);
    expect_success({"tune", layer, "--db", "t.jsonl", "--budget", "0.02"});
    EXPECT_EQ(count_lines(), 3);
    EXPECT_THAT(expect_success({"explain", "--db", "t.jsonl", layer, "--require-db"}),
                HasSubstr("record at t.jsonl:3"));
}

TEST_F(TuneCommand, AppendsOnlyToRecordFiles) {
    write_file(get_path("net.txt"), "a " + tiny_layer);
    write_file(get_path("main.c"), "int main(void) { return 0; }\n");
    expect_file_protected("net.txt", {"tune", "--layers", "net.txt", "--db", "./net.txt"}, "would overwrite");
    expect_file_protected("main.c", {"tune", tiny_layer, "--db", "main.c"}, "main.c is not a record file");
}

TEST_F(TuneCommand, RecordsWarmAndColdWeightsSeparately) {
    const Arguments warm{"tune", tiny_layer, "--db", "t.jsonl", "--budget", "0.01"};
    Arguments cold = warm;
    cold.emplace_back("--cold-weights");
    expect_success(warm);
    expect_failure(1, {"explain", tiny_layer, "--db", "t.jsonl", "--require-db", "--cold-weights"}, "cold weights");
    expect_success(cold);
    EXPECT_THAT(expect_success(cold), HasSubstr("skipped"));
    const std::string records = read_file(get_path("t.jsonl"));
    EXPECT_THAT(split_lines(records),
                ElementsAre(HasSubstr(R"("cold_weights":false)"), HasSubstr(R"("cold_weights":true)")));
}

}  // namespace
}  // namespace convc
