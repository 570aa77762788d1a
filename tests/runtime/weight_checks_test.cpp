// The checks of weights, bias and scale in pack_layer.
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "tests/runtime/fake_layer.h"

namespace convc {
namespace {

TEST(WeightChecks, RejectNonFiniteValuesAndInvalidateThePackedBuffer) {
    FakeLayer fake("input=1x4x4x9 filters=3 kernel=3 bias=true");
    for (float *element :
         {&fake.weights.front(), &fake.weights[100], &fake.weights.back(), &fake.bias_and_scale.back()}) {
        for (const float invalid : {NAN, INFINITY, -INFINITY}) {
            *element = invalid;
            EXPECT_EQ(fake.pack(), CONVC_BAD_WEIGHTS);
            EXPECT_EQ(fake.run(), CONVC_BAD_PACKED);
            *element = std::numeric_limits<float>::max();
            EXPECT_EQ(fake.pack(), CONVC_OK);
        }
    }
}

TEST(WeightChecks, ReadNarrowWeightsInTheirOwnType) {
    FakeLayer bf16("input=1x4x4x2 filters=1 kernel=1 weight_type=bf16");
    bf16.weights[0] = std::bit_cast<float>(0x00007f80);
    EXPECT_EQ(bf16.pack(), CONVC_BAD_WEIGHTS);

    FakeLayer i8("input=1x4x4x4 filters=1 kernel=1 weight_type=i8 input_type=u8 output_type=u8");
    i8.weights[0] = NAN;
    EXPECT_EQ(i8.pack(), CONVC_OK);
    i8.bias_and_scale[0] = NAN;
    EXPECT_EQ(i8.pack(), CONVC_BAD_WEIGHTS);
}

/// Expects that `filter` accepts exactly the biases from `min_bias` to `max_bias`.
void expect_bias_range(const std::string &keys, const std::vector<int8_t> &weights, int filter, int64_t min_bias,
                       int64_t max_bias) {
    SCOPED_TRACE(keys);
    FakeLayer fake("weight_type=i8 output_type=i32 bias=true " + keys);
    ASSERT_EQ(weights.size(), fake.layer.weight_count);
    for (const int64_t value : {min_bias - 1, min_bias, max_bias, max_bias + 1}) {
        if (!std::in_range<int32_t>(value)) continue;
        std::vector<int32_t> bias(fake.layer.shape.filters);
        bias[filter] = static_cast<int32_t>(value);
        const bool is_safe = value >= min_bias && value <= max_bias;
        EXPECT_EQ(pack_layer(fake.layer, weights.data(), bias.data(), nullptr, fake.packed.data()),
                  is_safe ? CONVC_OK : CONVC_BAD_WEIGHTS)
            << value;
        EXPECT_EQ(fake.run(), is_safe ? CONVC_OK : CONVC_BAD_PACKED) << value;
    }
}

TEST(WeightChecks, DeriveTheBiasRangeFromTheWeightsAndTheZeroPoint) {
    const std::string keys = "input=1x4x4x2 filters=1 kernel=1 ";
    expect_bias_range(keys + "input_type=u8", {0, 0}, 0, INT32_MIN, INT32_MAX);
    expect_bias_range(keys + "input_type=u8", {3, 100}, 0, INT32_MIN, INT32_MAX - 103 * 255);
    expect_bias_range(keys + "input_type=u8", {-128, -128}, 0, INT32_MIN + 256 * 255, INT32_MAX);
    expect_bias_range(keys + "input_type=u8 input_zero=5", {3, -7}, 0, INT32_MIN + 3 * 5 + 7 * 250,
                      INT32_MAX - 3 * 250 - 7 * 5);
    expect_bias_range(keys + "input_type=i8 input_zero=-8", {3, -7}, 0, INT32_MIN + 3 * 120 + 7 * 135,
                      INT32_MAX - 3 * 135 - 7 * 120);
}

TEST(WeightChecks, FindTheWeightsOfAFilterInEveryWeightOrder) {
    // Each sum is that of the last filter's four weights.
    const std::vector<int8_t> weights = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
    const std::vector<std::pair<std::string, int>> sums = {{"weights=hwio", 4 + 8 + 12 + 16},
                                                           {"weights=oihw", 13 + 14 + 15 + 16},
                                                           {"weights=ohwi", 13 + 14 + 15 + 16},
                                                           {"weights=hwio transposed=true", 7 + 8 + 15 + 16},
                                                           {"weights=oihw transposed=true", 11 + 12 + 15 + 16},
                                                           {"weights=ohwi transposed=true", 10 + 12 + 14 + 16}};
    for (const auto &[keys, sum] : sums) {
        expect_bias_range("input=1x4x4x4 filters=4 groups=2 kernel=1x2 input_type=u8 " + keys, weights, 3, INT32_MIN,
                          INT32_MAX - sum * 255);
    }
}

TEST(WeightChecks, SumOnlyTheTapsOfOnePhaseInATransposedLayer) {
    const std::string keys = "input=1x4x4x1 filters=1 transposed=true input_type=u8 stride=2 ";
    const std::vector<int8_t> weights = {1, 10, 2, 20};
    expect_bias_range(keys + "kernel=1x4", weights, 0, INT32_MIN, INT32_MAX - 30 * 255);
    expect_bias_range(keys + "kernel=4x1", weights, 0, INT32_MIN, INT32_MAX - 30 * 255);
    expect_bias_range(keys + "kernel=2", weights, 0, INT32_MIN, INT32_MAX - 20 * 255);
    expect_bias_range(keys + "kernel=2 dilation=2", weights, 0, INT32_MIN, INT32_MAX - 33 * 255);
}

}  // namespace
}  // namespace convc
