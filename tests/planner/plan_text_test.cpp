// Plans as text, and the messages for plans that are malformed or not applicable.
#include <gmock/gmock.h>

#include "planner/search.h"
#include "spec/layer_text.h"
#include "tests/common/helpers.h"
#include "tests/common/kernel_test_case.h"

namespace convc {
namespace {

using testing::HasSubstr;

TEST(PlanText, RoundTripsEveryKey) {
    for (const std::string text :
         {"winograd lanes=pixels tile=2x3 taps=4x5 depth=2 dot=4 registers=6x7x8 block=9x10x11 slice=12 finish=13",
          "direct lanes=groups input=in_place flat=true slide=true inner=filters outer=filters prefetch=all "
          "stream=true"})
        EXPECT_EQ(to_string(parse_plan(text)), text);
    EXPECT_EQ(to_string(parse_plan("direct tile=1x1 taps=1x1 depth=1 paired=false input=staged")),
              "direct lanes=filters");
}

TEST(PlanText, RejectsMalformedTextByName) {
    const std::pair<const char *, const char *> cases[] = {
        {"", "starts with its algorithm"},
        {"lanes=filters", "starts with its algorithm"},
        {"fourier lanes=filters", "'fourier' is unknown"},
        {"direct colour=red", "colour=red"},
        {"direct lanes=rows", "lanes=rows"},
        {"direct lanes", "lanes"},
        {"direct tile=2x2 taps=3x3", "direct has no tile"},
        {"winograd tile=2x2 taps=3x3 paired=true", "winograd has no paired"},
        {"direct slice=8 slice=8", "'slice' twice"},
        {"direct slice=0", "slice=0"},
        {"direct slice=-8", "slice=-8"},
        {"direct slice=99999999999", "slice=99999999999"},
        {"direct block=1x2", "block=1x2"},
        {"direct block=1x2x3x4", "block=1x2x3x4"},
    };
    for (const auto &[text, expected] : cases)
        EXPECT_THAT(get_error_message([&] { parse_plan(text); }), HasSubstr(expected)) << text;
}

TEST(PlanLegality, NamesTheParameterAndItsLimit) {
    const std::array<const char *, 3> cases[] = {
        {"", "winograd lanes=filters", "at least one axis"},
        {"", "winograd tile=8x8 taps=3x3", "above the limit of 2.3e-06"},
        {"", "winograd tile=40x1 taps=3x1", "sum of at most 11"},
        {"", "direct registers=4x4x4", "registers=4x4x4 needs 69 vector registers, but x86-64-avx2 has 16"},
        {"", "direct block=16777216x16777216x16777216", "too large"},
        {"", "direct depth=16777216 dot=16777216", "depth=16777216"},
        {"accuracy=direct", "winograd tile=2x2 taps=3x3", "accuracy=direct"},
        {"output_type=u8", "winograd tile=2x2 taps=3x3", "output_type=u8"},
        {"groups=32 border=reflect padding=0,0,1,0 stride=6",
         "direct lanes=groups registers=1x4x1 block=1x1x4 slice=8 finish=4 input=in_place slide=true",
         "spans all 20 inputs"},
    };
    for (const auto &[keys, plan, expected] : cases) {
        const Layer layer = parse_layer(std::string("input=1x20x20x32 filters=32 kernel=3 ") + keys);
        const Problem problem = make_problem(layer, get_isa_by_name("x86-64-avx2"));
        EXPECT_THAT(get_error_message([&] { require_legal(problem, parse_plan(plan)); }), HasSubstr(expected)) << plan;
    }
}

}  // namespace
}  // namespace convc
