// The layer parser, validation, shape arithmetic and layer files.
#include <gmock/gmock.h>

#include "spec/layer_file.h"
#include "spec/layer_text.h"
#include "tests/common/helpers.h"

namespace convc {
namespace {

using testing::AllOf;
using testing::FieldsAre;
using testing::HasSubstr;

const std::string small_layer = "input=1x8x8x4 filters=4 kernel=3 ";
const std::string quantized_layer = small_layer + "input_type=u8 weight_type=i8 ";

AxisGeometry get_row_geometry(const std::string &keys) {
    const Layer layer = parse_layer("filters=1 " + keys);
    return layer.geometry(layer.rows);
}

TEST(LayerText, RoundTripsThroughToString) {
    for (const std::string_view text : {
             "input=1x1x1x1 filters=1 kernel=1",
             "input=1x224x224x3 filters=64 kernel=7 stride=2 padding=same bias=true activation=relu",
             "input=2x6x9x11 filters=9 kernel=3x2 stride=2x1 dilation=1x3 groups=3 padding=0,1,2,3 border=circular "
             "layout=nchw weights=oihw residual=after activation=leaky_relu:0.1 accuracy=direct",
             "input=?x?x?x3 filters=3 kernel=4 padding=same_lower activation=clamp:-1.5:255 input_type=u8 "
             "output_type=i16 input_pitch=?x3 output_pitch=128",
             "input=1x5x5x4 filters=2 kernel=3 stride=2 padding=1x2 transposed=true output_padding=1x0",
             "input=1x5x5x4 filters=2 kernel=3 input_type=i8 weight_type=i8 output_type=u8 input_zero=-3 output_zero=7",
         }) {
        EXPECT_EQ(to_string(parse_layer(text)), text);
    }
    EXPECT_EQ(to_string(parse_layer(small_layer + "stride=1x1 padding=0 bias=false")),
              "input=1x8x8x4 filters=4 kernel=3");
}

TEST(LayerText, AcceptsAliasesSeparatorsAndUnicode) {
    const Layer expected = parse_layer("input=1x8x9x3 filters=4 kernel=3x5 stride=2 padding=same bias=true");
    for (const std::string_view text : {
             "INPUT=1X8X9X3\tFilters=4 kernel=3X5 stride=2 padding=SAME bias=True\r\n",
             "input = 1, 8, 9, 3 filters = 4 kernel = 3,5 stride = 2 padding = same bias = true",
             "input=(1, 8, 9, 3), filters=4, kernel_size=(3, 5), strides=[2, 2], padding='same', use_bias=True,",
             "input=1\u00D78\u00D79\u00D73\u00A0filters=4 kernel=3 x 5 stride=2 padding=\u201Csame\u201D bias=true",
         }) {
        EXPECT_EQ(parse_layer(text), expected) << text;
    }
}

TEST(LayerText, AppliesALayoutThatFollowsTheInput) {
    EXPECT_THAT(parse_layer("input=2x3x4x5 filters=1 kernel=1 layout=nchw").extents(Tensor::input),
                FieldsAre(2, 4, 5, 3));
}

TEST(LayerText, ErrorsNameTheOffendingKey) {
    const std::vector<std::pair<std::string, std::string>> cases{
        {small_layer + "dilaton=2", "did you mean dilation"},
        {small_layer + "stride=1 strides=2", "stride is given twice"},
        {small_layer + "strides=[1,2,2,1]", "height x width"},
        {small_layer + "bias", "'kernel=3 bias'"},
        {small_layer + "bias=", "bias has no value"},
        {"conv " + small_layer, "'conv' is not a key=value pair"},
        {small_layer + "activation=leaky_relu", "slope"},
        {small_layer + "activation=leaky_relu:0,1", "'0,1'"},
        {small_layer + "activation=clamp:nan:1", "finite"},
        {small_layer + "activation=relu:6", "takes no number"},
        {"input=1,024x768x3 filters=1 kernel=1", "not both"},
        {"input=-1x8x8x3 filters=1 kernel=1", "or ?"},
        {small_layer + "padding=-1", "padding"},
        {small_layer + "transposed=true padding=same_lower", "same_lower"},
        {small_layer + "transposed=true padding=same output_padding=1", "output_padding"},
        {small_layer + "transposed=true border=reflect", "border"},
        {small_layer + "transposed=true padding=5", "padding"},
        {small_layer + "input_type=i32", "input_type"},
        {small_layer + "weight_type=f16", "weight_type"},
        {small_layer + "input_zero=1", "input_zero"},
        {small_layer + "input_pitch=3", "input_pitch"},
        {small_layer + "output_pitch=23x4", "output_pitch"},
        {small_layer + "residual_pitch=8", "residual_pitch"},
        {small_layer + "input_pitch=1x1x1x1", "three numbers"},
        {quantized_layer + "residual=true", "residual"},
        {quantized_layer + "activation=tanh", "activation"},
        {quantized_layer + "output_type=i32 activation=relu", "activation"},
        {quantized_layer + "output_type=f16", "output_type"},
        {quantized_layer + "input_zero=256", "input_zero"},
        {quantized_layer + "output_zero=1", "output_zero"},
        {quantized_layer + "output_type=u8 activation=relu6",
         "write activation=clamp:0:L, where L is 6 / the output scale"},
        {quantized_layer + "output_type=i8 activation=relu6", "activation=clamp:0:L"},
    };
    for (const auto &test : cases)
        EXPECT_THAT(get_error_message([&] { parse_layer(test.first); }), HasSubstr(test.second));
}

TEST(Layer, AllowsRelu6WhereTheOutputIsInRealUnits) {
    EXPECT_NO_THROW(parse_layer(quantized_layer + "output_type=f32 activation=relu6"));
    EXPECT_NO_THROW(parse_layer(small_layer + "output_type=u8 activation=relu6"));
}

TEST(Layer, AllowsTensorsAbove2GiB) {
    EXPECT_EQ(parse_layer("input=2x8192x8192x64 filters=1 kernel=1").strides(Tensor::input).image, int64_t{1} << 32);
}

TEST(Geometry, MatchesTensorFlowAndPyTorch) {
    EXPECT_THAT(get_row_geometry("input=1x224x224x1 kernel=7 stride=2 padding=same"), FieldsAre(112, 2, 3));
    EXPECT_THAT(get_row_geometry("input=1x224x224x1 kernel=7 stride=2 padding=same_lower"), FieldsAre(112, 3, 2));
    EXPECT_THAT(get_row_geometry("input=1x10x10x1 kernel=3 stride=2 dilation=3 padding=1,2,0,0"), FieldsAre(4, 1, 2));
    EXPECT_THAT(get_row_geometry("input=1x8x8x1 kernel=1 stride=3 padding=same"), FieldsAre(3, 0, 0));
    EXPECT_THAT(get_row_geometry("input=1x5x5x1 kernel=3 stride=2 padding=same transposed=true"), FieldsAre(10, 0, 1));
    EXPECT_THAT(get_row_geometry("input=1x5x5x1 kernel=2 stride=3 padding=same transposed=true"), FieldsAre(15, 0, 0));
    EXPECT_THAT(get_row_geometry("input=1x5x5x1 kernel=3 stride=2 padding=1 output_padding=1 transposed=true"),
                FieldsAre(10, 1, 1));
}

TEST(Geometry, IsDynamicOnlyWhereItDependsOnADynamicSize) {
    EXPECT_THAT(get_row_geometry("input=1x?x8x1 kernel=4 padding=same"), FieldsAre(dynamic_size, 1, 2));
    EXPECT_THAT(get_row_geometry("input=1x?x8x1 kernel=4 stride=2 padding=same"),
                FieldsAre(dynamic_size, dynamic_size, dynamic_size));
    EXPECT_THAT(parse_layer("input=1x?x8x3 filters=1 kernel=1").strides(Tensor::input),
                FieldsAre(dynamic_size, 24, 3, 1));
}

TEST(Geometry, AlignsPitchesToTheInnermostAxes) {
    EXPECT_THAT(parse_layer(small_layer + "input_pitch=128").strides(Tensor::input), FieldsAre(8192, 1024, 128, 1));
    EXPECT_THAT(parse_layer(small_layer + "output_pitch=50x8 layout=nchw").strides(Tensor::output),
                FieldsAre(200, 8, 1, 50));
}

TEST(Layer, BindsDynamicDimsToValidSizes) {
    for (const std::string_view text :
         {"input=?x?x?x3 filters=2 kernel=101 input_pitch=?x?x? output_pitch=?x4",
          "input=1x?x?x3 filters=2 kernel=3 input_pitch=300x30x3", "input=1x8x8x4 filters=2 kernel=3 input_pitch=32x?",
          "input=1x?x?x3 filters=2 kernel=3 padding=40 transposed=true"}) {
        const Layer bound_layer = bind_dynamic_dims(parse_layer(text));
        EXPECT_THAT(to_string(bound_layer), testing::Not(HasSubstr("?")));
        EXPECT_NO_THROW(validate(bound_layer)) << to_string(bound_layer);
    }
}

TEST(Layer, CanonicalFormsAreEqualOnlyForEquivalentLayers) {
    const auto canonicalize = [](const std::string &keys) {
        return canonicalize_layer(parse_layer(small_layer + keys));
    };
    EXPECT_EQ(canonicalize("padding=1 weights=oihw input_pitch=32x4"), canonicalize("padding=same"));
    EXPECT_EQ(canonicalize("border=reflect"), canonicalize(""));
    EXPECT_NE(canonicalize("stride=2 padding=1"), canonicalize("stride=2 padding=same"));
    EXPECT_NE(canonicalize("padding=1 border=reflect"), canonicalize("padding=1"));
    EXPECT_NE(canonicalize("input_pitch=5"), canonicalize(""));
}

TEST(LayerFile, AcceptsByteOrderMarkCommentsAndAnyLineEnding) {
    const auto layers = parse_layer_file("\xEF\xBB\xBF"
                                         "stem\t" +
                                             small_layer + "# first\r\n\r\n  # none\r\n layer1.0.conv: " + small_layer +
                                             "\rlast " + small_layer,
                                         "f");
    const Layer layer = parse_layer(small_layer);
    EXPECT_THAT(layers, testing::ElementsAre(FieldsAre("stem", layer), FieldsAre("layer1_0_conv", layer),
                                             FieldsAre("last", layer)));
}

TEST(LayerFile, ErrorsNameTheLineAndTheCause) {
    const auto get_error = [](const std::string &text) {
        return get_error_message([&] { parse_layer_file(text, "net.txt"); });
    };
    EXPECT_THAT(get_error("\r\n# note\r\na " + small_layer + "stride=0"),
                AllOf(HasSubstr("net.txt:3: "), HasSubstr("stride")));
    EXPECT_THAT(get_error("Conv-1 " + small_layer + "\nconv_1 " + small_layer),
                AllOf(HasSubstr("net.txt:2: "), HasSubstr("line 1")));
    EXPECT_THAT(get_error(small_layer), HasSubstr("starts with the layer's name"));
    EXPECT_THAT(get_error("a*/b " + small_layer), HasSubstr("C name"));
    EXPECT_THAT(get_error("# nothing\n"), HasSubstr("no layer"));
    EXPECT_THAT(get_error(std::string("\xFF\xFE"
                                      "a\0",
                                      4)),
                HasSubstr("UTF-8"));
}

}  // namespace
}  // namespace convc
