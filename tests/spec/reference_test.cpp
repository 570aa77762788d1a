// The reference on cases with known results, element rounding, and the error bounds of the comparison.
#include <cmath>
#include <limits>
#include <map>

#include <gmock/gmock.h>

#include "spec/check.h"
#include "spec/layer_text.h"
#include "tests/common/helpers.h"

namespace convc {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// The reference of a one-row layer whose single weight is 1.
Reference compute_identity_reference(const std::string &keys, const std::vector<double> &input) {
    const Layer layer = parse_layer("input=1x1x" + std::to_string(input.size()) + "x1 filters=1 kernel=1 " + keys);
    return compute_reference(
        {.layer = layer, .input = make_array({}, input).elements, .weights = make_array({}, {1}).elements});
}

bool passes_comparison(const Reference &reference, const std::vector<double> &output) {
    return compare(reference, make_array({}, output, reference.layer.output_type).elements).passed();
}

TEST(Reference, MatchesKnownSumsOfRamps) {
    const Operands operands{.layer = parse_layer("input=1x5x5x3 filters=1 kernel=3 stride=2"),
                            .input = make_ramp({75}).elements,
                            .weights = make_ramp({27}).elements};
    EXPECT_THAT(compute_reference(operands).values, ElementsAre(9279, 11385, 19809, 21915));
    EXPECT_THAT(compute_reference(operands).error_scales, testing::Each(21915));
}

TEST(Reference, BordersMatchNumpyPadAtAnyWidth) {
    const auto pad_row = [](const std::string &border) {
        return compute_identity_reference("padding=0,0,4,1 border=" + border, {1, 2, 3}).values;
    };
    EXPECT_THAT(pad_row("zero"), ElementsAre(0, 0, 0, 0, 1, 2, 3, 0));
    EXPECT_THAT(pad_row("reflect"), ElementsAre(1, 2, 3, 2, 1, 2, 3, 2));
    EXPECT_THAT(pad_row("symmetric"), ElementsAre(3, 3, 2, 1, 1, 2, 3, 3));
    EXPECT_THAT(pad_row("replicate"), ElementsAre(1, 1, 1, 1, 1, 2, 3, 3));
    EXPECT_THAT(pad_row("circular"), ElementsAre(3, 1, 2, 3, 1, 2, 3, 1));
}

TEST(Reference, SampledValuesMatchTheFullReference) {
    const Operands operands = make_random_operands(parse_layer("input=2x20x30x4 filters=2 kernel=3 padding=same"));
    const Reference full = compute_reference(operands), sample = compute_sampled_reference(operands, 1);
    ASSERT_EQ(sample.pixels.size(), 256U);
    for (size_t index = 0; index < sample.pixels.size(); ++index) {
        const auto [image, row, column] = sample.pixels[index];
        EXPECT_EQ(sample.values[2 * index + 1], full.values[((image * 20 + row) * 30 + column) * 2 + 1]);
    }
}

TEST(Buffer, RoundsToNearestEvenAndSaturates) {
    const auto round_values = [](ElementType type, const std::vector<double> &values) {
        return get_values(make_array({}, values, type).elements);
    };
    EXPECT_THAT(round_values(ElementType::u8, {0.5, 1.5, 2.5, -3, 300, not_a_number}), ElementsAre(0, 2, 2, 0, 255, 0));
    EXPECT_THAT(round_values(ElementType::i32, {infinity, -infinity}), ElementsAre(INT32_MAX, INT32_MIN));
    EXPECT_THAT(round_values(ElementType::f16, {2049, 2051, 65519, -65520, 0x1.8p-24, 0x1p-25}),
                ElementsAre(2048, 2052, 65504, -infinity, 0x1p-23, 0));
    EXPECT_THAT(round_values(ElementType::bf16, {257, 259, 1e39}), ElementsAre(256, 260, infinity));
    EXPECT_TRUE(std::isnan(round_values(ElementType::f16, {not_a_number})[0]));
}

TEST(Compare, MeasuresErrorsRelativeToTheErrorScale) {
    const Reference reference = compute_identity_reference("", {1000, 1});
    EXPECT_TRUE(passes_comparison(reference, {1000, 1.009}));
    EXPECT_FALSE(passes_comparison(reference, {1000, 1.011}));
    const Buffer wrong_output = make_array({}, {1000, 1.5}).elements;
    EXPECT_DOUBLE_EQ(compare(reference, wrong_output).relative_error, 5e-4);
    EXPECT_THAT(compare(reference, wrong_output).first_mismatch, HasSubstr("column 1, filter 0 is 1.5, not 1"));
    EXPECT_FALSE(compare(reference, make_array({}, {1000, 1.000001}).elements, 0).passed());
}

TEST(Compare, UsesASeparateErrorScaleForEachImageAndFilter) {
    const Reference reference = compute_reference({.layer = parse_layer("input=2x1x2x1 filters=2 kernel=1"),
                                                   .input = make_array({}, {1000, -2000, 1, 2}).elements,
                                                   .weights = make_array({}, {1, 4}).elements});
    EXPECT_THAT(reference.error_scales, ElementsAre(2000, 8000, 2000, 8000, 2, 8, 2, 8));
    EXPECT_FALSE(passes_comparison(reference, {1000, 4000, -2000, -8000, 1.0001, 4, 2, 8}));

    // The largest error is in the first image, but the highest ratio of error to bound is in the second.
    const Buffer output = make_array({}, {1000, 4000.0625, -2000, -8000, 1, 4, 2 + 0x1.4p-16, 8}).elements;
    const Comparison comparison = compare(reference, output);
    EXPECT_TRUE(comparison.passed());
    EXPECT_DOUBLE_EQ(comparison.worst_error, 0x1.4p-16);
    EXPECT_DOUBLE_EQ(comparison.worst_bound, 2e-5);
}

TEST(Compare, ExcludesOutliersFromTheErrorScaleOfOtherWindows) {
    // Zeros and non-finite inputs do not count towards the median, which is (2 + 4) / 2.
    const auto get_scales = [](double x) {
        return compute_identity_reference("", {0, 0, 0, infinity, 1, -2, 4, x}).error_scales;
    };
    EXPECT_THAT(get_scales(3e6), testing::Each(3e6));
    EXPECT_THAT(get_scales(-3e6 - 1), ElementsAre(4, 4, 4, 3e6 + 1, 4, 4, 4, 3e6 + 1));
}

TEST(Compare, AttributesAnOutlierToTheWindowsOfItsGroupEvenAtAZeroWeight) {
    const Reference reference = compute_reference({.layer = parse_layer("input=1x1x4x2 filters=2 groups=2 kernel=1x2"),
                                                   .input = make_array({}, {1, 1, 0x1p30, 1, 1, 1, 3, 5}).elements,
                                                   .weights = make_array({}, {1, 1, 0, 1}).elements});
    EXPECT_THAT(reference.error_scales, ElementsAre(0x1p30, 6, 0x1p30, 6, 1, 6));
}

TEST(Reference, SamplesEnoughPixelsInEachSampledImage) {
    const Operands operands = make_random_operands(parse_layer("input=100x20x20x1 filters=1 kernel=1"));
    std::map<int, int> sample_counts;
    for (const Pixel &pixel : compute_sampled_reference(operands, 1).pixels) ++sample_counts[pixel.image];
    EXPECT_EQ(sample_counts, (std::map<int, int>{{0, 64}, {33, 64}, {66, 64}, {99, 64}}));
}

TEST(Compare, RequiresNanAndInfinityAtTheReferencePositions) {
    const Reference reference = compute_identity_reference("activation=relu", {not_a_number, infinity, 1});
    EXPECT_TRUE(passes_comparison(reference, {not_a_number, infinity, 1}));
    EXPECT_FALSE(passes_comparison(reference, {0, infinity, 1}));
    EXPECT_FALSE(passes_comparison(reference, {not_a_number, not_a_number, 1}));
    EXPECT_FALSE(passes_comparison(reference, {not_a_number, infinity, not_a_number}));
    EXPECT_FALSE(passes_comparison(reference, {not_a_number, infinity, 2}));
}

TEST(Compare, AllowsEitherRoundingDirectionOnlyNearATie) {
    const Reference reference = compute_identity_reference("output_type=u8", {100.5, 7.4, not_a_number});
    EXPECT_TRUE(passes_comparison(reference, {100, 7, 0}));
    EXPECT_TRUE(passes_comparison(reference, {101, 7, 0}));
    EXPECT_FALSE(passes_comparison(reference, {100, 8, 0}));
    EXPECT_FALSE(passes_comparison(reference, {100, 7, 255}));
}

TEST(Compare, DetectsAWriteToStridePadding) {
    const Reference reference = compute_identity_reference("output_pitch=2", {1, 2});
    Buffer output = add_stride_padding(reference.layer, Tensor::output, make_array({}, {1, 2}).elements);
    EXPECT_TRUE(compare(reference, output).passed());
    output.set(1, 0);
    EXPECT_THAT(compare(reference, output).first_mismatch, HasSubstr("stride padding"));
}

TEST(Operands, RandomValuesRarelySaturateTheOutput) {
    for (const std::string keys : {"input_type=u8 output_type=i8", "input_type=u8 weight_type=i8 output_type=i8"}) {
        const Reference reference = compute_reference(
            make_random_operands(parse_layer("input=1x9x9x16 filters=32 kernel=3 bias=true " + keys)));
        const auto is_unsaturated = [](double value) { return std::abs(value) > 1 && std::abs(value) < 127; };
        EXPECT_GT(std::ranges::count_if(reference.values, is_unsaturated), 0.8 * reference.values.size()) << keys;
    }
}

}  // namespace
}  // namespace convc
