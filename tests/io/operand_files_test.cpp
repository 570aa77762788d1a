// Inferring a layer from operand files, and writing its output file.
#include "io/operand_files.h"

#include <gmock/gmock.h>

#include "io/image_io.h"
#include "io/npy.h"
#include "io/output_file.h"
#include "spec/layer_text.h"
#include "support/files.h"
#include "tests/common/helpers.h"

namespace convc {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class OperandFiles : public testing::Test {
protected:
    std::filesystem::path get_path(const std::string &name) const { return directory_.path() / name; }

    std::filesystem::path save_array(const std::string &name, const Array &array) const {
        write_file(get_path(name), name.ends_with(".png") ? encode_png(array) : encode_npy(array));
        return get_path(name);
    }

    LoadedLayer load_ramps(const std::string &layer_text, const Shape &input, const Shape &weights) const {
        return load_layer(layer_text, {save_array("x.npy", make_ramp(input)), save_array("w.npy", make_ramp(weights))});
    }

    std::string get_load_error(const std::string &layer_text, const Shape &input, const Shape &weights) const {
        return get_error_message([&] { load_ramps(layer_text, input, weights); });
    }

private:
    TemporaryDirectory directory_;
};

TEST_F(OperandFiles, InfersTheLayerFromTheShapes) {
    EXPECT_EQ(to_string(load_ramps("", {2, 8, 9, 3}, {3, 5, 3, 4}).layer), "input=2x8x9x3 filters=4 kernel=3x5");
    EXPECT_EQ(to_string(load_ramps("", {8, 9, 3}, {3, 5, 3}).layer), "input=1x8x9x3 filters=1 kernel=3x5");
    EXPECT_EQ(to_string(load_ramps("", {8, 9}, {3, 5}).layer), "input=1x8x9x1 filters=1 kernel=3x5");
    EXPECT_EQ(to_string(load_ramps("groups=3", {8, 9, 3}, {3, 3, 3, 2}).layer),
              "input=1x8x9x3 filters=6 kernel=3 groups=3");
    EXPECT_EQ(to_string(load_ramps("layout=nchw weights=oihw transposed=true groups=2", {4, 8, 9}, {4, 3, 2, 2}).layer),
              "input=1x4x8x9 filters=6 kernel=2 groups=2 layout=nchw weights=oihw transposed=true");
    const LoadedLayer dynamic = load_ramps("input=?x?x9x3", {2, 8, 9, 3}, {1, 1, 3, 1});
    EXPECT_EQ(dynamic.layer.rows.input, dynamic_size);
    EXPECT_EQ(dynamic.operands.layer.rows.input, 8);
}

TEST_F(OperandFiles, Broadcasts2dWeightsToEveryChannel) {
    EXPECT_THAT(get_values(load_ramps("", {4, 4, 3}, {1, 2}).operands.weights), ElementsAre(0, 0, 0, 1, 1, 1));
    EXPECT_THAT(get_values(load_ramps("weights=oihw", {4, 4, 3}, {1, 2}).operands.weights),
                ElementsAre(0, 1, 0, 1, 0, 1));
}

TEST_F(OperandFiles, ErrorsNameBothShapesAndTheLikelyCause) {
    EXPECT_THAT(get_load_error("", {1, 9, 9, 4}, {8, 4, 3, 3}),
                AllOf(HasSubstr("8x4x3x3"), HasSubstr("1x9x9x4"), HasSubstr("weights=oihw would fit")));
    EXPECT_THAT(get_load_error("", {1, 4, 9, 9}, {8, 4, 3, 3}), HasSubstr("layout=nchw weights=oihw would fit"));
    EXPECT_THAT(get_load_error("", {1, 9, 9, 8}, {3, 3, 1, 16}), HasSubstr("groups=8 would fit"));
    EXPECT_THAT(get_load_error("input=1x9x8x4", {1, 9, 9, 4}, {3, 3, 4, 1}),
                AllOf(HasSubstr("1x9x8x4"), HasSubstr("1x9x9x4")));
    EXPECT_THAT(get_load_error("bias=true", {4, 4}, {3, 3}), HasSubstr("needs --bias"));
    EXPECT_THAT(get_load_error("input_type=u8", {17, 17}, {3, 3}), HasSubstr("256, which u8 cannot hold"));
    const OperandPaths paths{save_array("x.npy", make_ramp({4, 4})),
                             save_array("w.npy", make_array({1, 2}, {1, 1e39}))};
    EXPECT_THAT(get_error_message([&] { load_layer("", paths); }), HasSubstr("w.npy: element 1 is not finite"));
}

TEST_F(OperandFiles, RejectsAnAmbiguousWeightOrderWithBothInterpretations) {
    EXPECT_THAT(get_load_error("layout=nchw", {1, 3, 32, 32}, {16, 3, 3, 3}),
                AllOf(HasSubstr("filters=3 kernel=16x3 with weights=hwio"),
                      HasSubstr("filters=16 kernel=3x3 with weights=oihw")));
    EXPECT_THAT(get_load_error("", {1, 32, 32, 5}, {8, 5, 5, 5}), HasSubstr("filters=8 kernel=5x5 with weights=ohwi"));
    EXPECT_THAT(get_load_error("transposed=true", {1, 9, 9, 4}, {4, 8, 4, 4}), HasSubstr("filters=8 kernel=4x4"));
    for (const std::string groups : {"groups=3", ""}) {
        EXPECT_THAT(
            get_load_error(groups, {1, 9, 9, 3}, {1, 3, 3, 3}),
            AllOf(HasSubstr("kernel=1x3"), HasSubstr("filters=3 kernel=3x3 in TFLite's"), HasSubstr("3x3x1x3")));
        EXPECT_THAT(get_load_error(groups, {1, 9, 9, 3}, {3, 1, 3, 3}),
                    HasSubstr("filters=3 kernel=3x3 with weights=oihw"));
    }
}

TEST_F(OperandFiles, AcceptsRectangularKernelsThatAreExplicitOrUnambiguous) {
    for (const char *key : {"weights=hwio", "kernel=16x3", "filters=3"})
        EXPECT_EQ(load_ramps(key, {1, 32, 32, 3}, {16, 3, 3, 3}).layer.rows.kernel, 16) << key;
    EXPECT_EQ(load_ramps("weights=oihw", {1, 32, 32, 3}, {16, 3, 3, 3}).layer.filters, 16);
    EXPECT_EQ(load_ramps("", {1, 9, 9, 16}, {1, 7, 16, 16}).layer.columns.kernel, 7);
    EXPECT_EQ(load_ramps("", {1, 9, 9, 16}, {7, 1, 16, 16}).layer.rows.kernel, 7);
    EXPECT_EQ(load_ramps("", {1, 9, 9, 3}, {5, 1}).layer.rows.kernel, 5);
}

TEST_F(OperandFiles, ReadsAndWritesImagesInNchw) {
    const Array image = make_ramp({1, 2, 3}, ElementType::u8);
    const LoadedLayer loaded =
        load_layer("layout=nchw", {save_array("x.png", image), save_array("w.npy", make_ramp({1, 1}))});
    EXPECT_THAT(get_values(loaded.operands.input), ElementsAre(0, 3, 1, 4, 2, 5));
    OutputFile(get_path("y.PNG"), loaded, false).write(convert_elements(loaded.operands.input, ElementType::f32));
    EXPECT_EQ(decode_png(read_file(get_path("y.PNG"))).elements, image.elements);
}

TEST_F(OperandFiles, ImageOutputSaturatesOrNormalizes) {
    const auto write_and_decode = [&](ElementType input, bool normalize) {
        const LoadedLayer loaded =
            load_layer("", {save_array("x.npy", make_ramp({1, 3}, input)), save_array("w.npy", make_ramp({1, 1}))});
        OutputFile(get_path("y.png"), loaded, normalize).write(make_array({}, {-100, 2.5, 410}).elements);
        return get_values(decode_png(read_file(get_path("y.png"))).elements);
    };
    EXPECT_THAT(write_and_decode(ElementType::u8, false), ElementsAre(0, 2, 255));
    EXPECT_THAT(write_and_decode(ElementType::u8, true), ElementsAre(0, 51, 255));
    EXPECT_THAT(write_and_decode(ElementType::u16, false), ElementsAre(0, 2, 410));
    EXPECT_THAT(
        get_error_message([&] { OutputFile(get_path("y.jpg"), load_ramps("", {4, 4, 2}, {1, 1}), false).write({}); }),
        HasSubstr("1 or 3 channels"));
}

TEST_F(OperandFiles, JpegOutputIsLimitedTo65500PixelsOnEachSide) {
    const LoadedLayer widest = load_ramps("", {1, 65500}, {1, 1});
    OutputFile(get_path("y.jpg"), widest, false).write(widest.operands.input);
    EXPECT_THAT(decode_jpeg(read_file(get_path("y.jpg"))).shape, ElementsAre(1, 65500, 1));
    EXPECT_THAT(
        get_error_message([&] { OutputFile(get_path("y.jpg"), load_ramps("", {1, 65501}, {1, 1}), false).write({}); }),
        HasSubstr("1x65501 pixels, but a JPEG has at most 65500"));
}

}  // namespace
}  // namespace convc
