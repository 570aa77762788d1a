// Large strides and dilations compile to short code with a small stack, and match the reference.
#include <gtest/gtest.h>

#include "spec/layer_text.h"
#include "support/text.h"
#include "target/targets.h"
#include "tests/common/kernel_test_case.h"

namespace convc {
namespace {

class LargeWindow : public testing::TestWithParam<const char *> {};

TEST_P(LargeWindow, MatchesReference) {
    const Problem problem = make_problem(parse_layer(GetParam()), get_host_isa());
    const Plan plan = find_candidates(problem).front().plan;
    expect_matches_reference(std::vector<KernelTestCase>{
        {{problem, plan}, {make_tightest_tolerance_run(problem.layer, plan), make_non_finite_run(problem.layer)}}});
}

/// The compilation time follows the length of the code, which needs no clock to measure.
TEST_P(LargeWindow, HasShortCodeAndSmallStack) {
    constexpr size_t max_line_count = 20000;
    constexpr int max_frame_bytes = 16 << 10;
    const Problem problem = make_problem(parse_layer(GetParam()), get_isa_by_name("x86-64-avx512"));
    const std::string assembly = format_assembly(problem, find_candidates(problem).front().plan);
    const std::vector<std::string_view> lines = split_lines(assembly);
    EXPECT_LT(lines.size(), max_line_count);
    for (const std::string_view line : lines) {
        if (!line.contains("subq") || !line.contains(", %rsp")) continue;
        EXPECT_LT(std::stoi(std::string(line.substr(line.find('$') + 1))), max_frame_bytes) << line;
    }
}

INSTANTIATE_TEST_SUITE_P(
    , LargeWindow,
    testing::Values(
        "input=1x8x8x21 filters=21 kernel=16 stride=8 padding=4 transposed=true",
        "input=1x21x5x5 filters=21 kernel=64 stride=32 padding=16 transposed=true layout=nchw activation=gelu",
        "input=1x1x24x130 filters=1 kernel=1x1024 stride=1x256 transposed=true",
        "input=1x2x2x4 filters=3 kernel=3 stride=700 transposed=true bias=true layout=nhwc",
        "input=1x3x2x2 filters=2 kernel=2 stride=500 transposed=true bias=true layout=nchw",
        "input=1x4x3x8 filters=4 kernel=3x2 stride=2 dilation=301 transposed=true",
        "input=1x16x16x64 filters=64 kernel=3 dilation=4096 padding=same",
        "input=1x40x9x9 filters=24 kernel=3 dilation=4096 padding=same layout=nchw border=reflect",
        "input=1x9x9x80 filters=24 kernel=3 dilation=4096 padding=same input_type=u8 weight_type=i8 output_type=i32 "
        "input_zero=7"));

}  // namespace
}  // namespace convc
