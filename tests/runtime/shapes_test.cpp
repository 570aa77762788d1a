// Shape inference and the limits for sizes and pitches that are given at run time.
#include <climits>
#include <cstdint>

#include <gmock/gmock.h>

#include "tests/runtime/fake_layer.h"

namespace convc {
namespace {

using testing::ElementsAre;

TEST(DynamicSizes, DetermineTheKernelSizeArguments) {
    FakeLayer fake(
        "input=?x?x?x3 filters=4 kernel=5 stride=2 padding=same input_pitch=?x3 residual=true output_pitch=8");
    ASSERT_EQ(fake.run({2, 10, 7, {{0, 32, 0}}}), CONVC_OK);
    EXPECT_THAT(call_log.sizes, ElementsAre(2, 10, 7, 5, 4, 1, 2, 320, 32, 3, 1, 80, 16, 4, 1, 160, 32, 8, 1));
}

TEST(DynamicSizes, SupportStridesAbove32Bits) {
    FakeLayer fake("input=?x8x?x? filters=1 kernel=1 layout=nchw", {1, 1 << 14, 1 << 14, 1});
    ASSERT_EQ(fake.run({2, 1 << 14, 1 << 15}), CONVC_OK);
    EXPECT_EQ(call_log.sizes[size_input_strides], int64_t{1} << 32);
    EXPECT_EQ(call_log.blocks.size(), 4);
}

TEST(DynamicSizes, AreRejectedIfTooSmallOrTooLarge) {
    FakeLayer fake("input=?x?x?x3 filters=4 kernel=3 input_pitch=?x3");
    const auto run = [&](int batch, int height, int width, int64_t pitch) {
        return fake.run({batch, height, width, {{0, pitch, 0}}});
    };
    for (const int invalid : {2, 0, -1, INT_MIN, INT_MAX}) {
        EXPECT_EQ(run(1, invalid, 3, 9), CONVC_BAD_SIZE) << invalid;
        EXPECT_EQ(run(1, 3, invalid, 9), CONVC_BAD_SIZE) << invalid;
    }
    for (const int64_t invalid : {8L, 0L, -1L, -9L, INT64_MAX, INT64_MIN})
        EXPECT_EQ(run(1, 3, 3, invalid), CONVC_BAD_SIZE) << invalid;
    EXPECT_EQ(run(-1, 3, 3, 9), CONVC_BAD_SIZE);
    EXPECT_EQ(run(1 << 20, 1 << 20, 1 << 20, 3 << 20), CONVC_BAD_SIZE);
    EXPECT_TRUE(call_log.blocks.empty());
    EXPECT_EQ(run(1, 3, 3, 9), CONVC_OK);
}

TEST(DynamicSizes, AllowAnEmptyBatchWithNullTensors) {
    FakeLayer fake("input=?x4x4x1 filters=1 kernel=1");
    fake.input = fake.output = nullptr;
    EXPECT_EQ(fake.run({0}), CONVC_OK);
    EXPECT_TRUE(call_log.blocks.empty());
}

TEST(DynamicSizes, AreAcceptedAtEachLimitAndRejectedAboveIt) {
    const auto run = [](const std::string &keys, const DynamicSizes &sizes) {
        return FakeLayer("kernel=1 " + keys, {max_extent, max_extent, max_extent, 1}).run(sizes);
    };
    const std::string one_channel = "input=?x?x?x1 filters=1";
    for (const int excess : {0, 1}) {
        SCOPED_TRACE(excess);
        const int expected = excess == 0 ? CONVC_OK : CONVC_BAD_SIZE, extent = (1 << 28) + excess;
        EXPECT_EQ(run(one_channel, {extent, 1, 1}), expected);
        EXPECT_EQ(run(one_channel, {1, extent, 1}), expected);
        EXPECT_EQ(run(one_channel, {1, 1, extent}), expected);
        EXPECT_EQ(run(one_channel + " padding=0,0,0,1", {1, 1, extent - 1}), expected);
        EXPECT_EQ(run(one_channel + " transposed=true stride=3", {1, 1, extent / 3 + 1 + excess}), expected);
        // 2^31 - 1 is prime, so the maximum pixel count is 2^31 - 2.
        EXPECT_EQ(run(one_channel, {2, 32767 + excess, 32769 - excess}), expected);
        EXPECT_EQ(run(one_channel + " input_pitch=?", {1, 1, 1, {{0, 0, int64_t{INT32_MAX} + excess}}}), expected);
        EXPECT_EQ(run(one_channel + " output_pitch=?x1x1", {2, 1, 1, {{}, {}, {(int64_t{1} << 44) - 1 + excess}}}),
                  expected);
    }
}

}  // namespace
}  // namespace convc
