// Validation at each documented limit, and at the next value above it.
#include <cstdint>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "spec/layer_file.h"
#include "spec/layer_text.h"
#include "tests/common/helpers.h"

namespace convc {
namespace {

using testing::HasSubstr;

TEST(Limits, AcceptTheMaximumOfEachParameterAndRejectTheNextValue) {
    struct Limit {
        std::string layer_template;
        int64_t max_value;
        std::string expected_error;
    };
    const std::string one_pixel = "input=1x1x1x1 filters=1 kernel=1 ";
    const std::string quantized = "input=1x1x1x{} filters=1 kernel=1 weight_type=i8 input_type=u8 ";
    const std::vector<Limit> limits = {
        {"input={}x1x1x1 filters=1 kernel=1", 1 << 28, "batch is 268435457, above the limit of 268435456"},
        {"input=1x{}x1x1 filters=1 kernel=1", 1 << 28, "height is 268435457, above the limit of 268435456"},
        {"input=1x1x{}x1 filters=1 kernel=1", 1 << 28, "width is 268435457, above the limit of 268435456"},
        {"input=1x{}x1x1 filters=1 kernel=1 padding=0,1,0,0", (1 << 28) - 1, "output's height is above the limit"},
        {"input=1x1x{}x1 filters=1 kernel=1 stride=1x4096 padding=same transposed=true", 1 << 16,
         "output's width is above the limit"},
        {"input=8x{}x1x1 filters=1 kernel=1", (1 << 28) - 1, "8 x 268435456 x 1 pixels, above the limit of 2147483647"},
        {one_pixel + "input_pitch={}", INT32_MAX, "a row of the input has 1 x 2147483648 elements"},
        {"input=1x1x{}x1 filters=2048 kernel=1", (1 << 20) - 1, "a row of the output has 1048576 x 2048 elements"},
        {"input=2x1x1x1 filters=1 kernel=1 input_pitch={}x1x1", (int64_t{1} << 44) - 1,
         "limit of 17592186044416 elements"},
        {one_pixel + "output_pitch={}x1x1", int64_t{1} << 44, "17592186044417, above the limit of 17592186044416"},
        {"input=1x1x1x65536 filters={} kernel=1", 32767, "1 x 65536 x 32768 weights, above the limit of 2147483647"},
        {"input=1x1x1x{} filters=1 kernel=1", 1 << 20, "channel count is 1048577, above the limit of 1048576"},
        {"input=1x1x1x1 filters={} kernel=1", 1 << 20, "filters is 1048577, above the limit of 1048576"},
        {one_pixel + "padding={},0,0,0", 1 << 20, "padding is 1048577, above the limit of 1048576"},
        {one_pixel + "padding=0,0,0,{}", 1 << 20, "padding is 1048577, above the limit of 1048576"},
        {one_pixel + "transposed=true output_padding={}x0", 1 << 20, "output_padding is 1048577"},
        {"input=1x1x1x1 filters=1 padding=same kernel=1x{}", 16384, "width is 16385, above the limit of 16384"},
        {"input=1x1x1x1 filters=1 padding=same kernel=256x{}", 256, "area is 65792, above the limit of 65536"},
        {one_pixel + "stride={}", 4096, "stride is 4097, above the limit of 4096"},
        {one_pixel + "dilation={}", 4096, "dilation is 4097, above the limit of 4096"},
        // 65793 * 255 * 128 and 131071 * 128 * 128 are just below 2^31.
        {quantized, 65793, "65794 terms"},
        {quantized + "input_zero=128", 131071, "131072 terms"},
    };
    for (const Limit &limit : limits) {
        SCOPED_TRACE(limit.layer_template);
        const auto parse = [&](int64_t value) { parse_layer(fmt::format(fmt::runtime(limit.layer_template), value)); };
        EXPECT_NO_THROW(parse(limit.max_value));
        EXPECT_THAT(get_error_message([&] { parse(limit.max_value + 1); }), HasSubstr(limit.expected_error));
    }
}

TEST(Limits, ApplyToTheLengthOfLayerTextAndNames) {
    std::string text = "input=1x1x1x1 filters=1 kernel=1";
    text.resize(4096, ' ');
    EXPECT_NO_THROW(parse_layer(text));
    EXPECT_THAT(get_error_message([&] { parse_layer(text + " "); }), HasSubstr("4097 bytes, above the limit of 4096"));
    EXPECT_NO_THROW(make_c_identifier(std::string(200, 'a')));
    EXPECT_THAT(get_error_message([] { make_c_identifier(std::string(201, 'a')); }), HasSubstr("limit of 200"));
}

TEST(Limits, ApplyToTheNumberOfLayersInAFile) {
    const auto format_line = [](int index) { return fmt::format("layer{} input=1x1x1x1 filters=1 kernel=1\n", index); };
    std::string text;
    for (int index = 0; index < 10000; ++index) text += format_line(index);
    EXPECT_EQ(parse_layer_file(text, "net.txt").size(), 10000);
    EXPECT_THAT(get_error_message([&] { parse_layer_file(text + format_line(10000), "net.txt"); }),
                HasSubstr("limit of 10000 layers"));
}

}  // namespace
}  // namespace convc
