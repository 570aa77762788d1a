// The PNG and JPEG codecs, against files in tests/data that Pillow wrote.
#include "io/image_io.h"

#include <gmock/gmock.h>

#include "tests/common/helpers.h"

namespace convc {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(ImageIo, DecodesEveryPixelFormat) {
    EXPECT_THAT(get_values(decode_png(read_test_data("palette.png")).elements), ElementsAre(10, 20, 30, 40, 50, 60));
    EXPECT_THAT(get_values(decode_png(read_test_data("grey16.png")).elements), ElementsAre(1, 513, 65535));
    EXPECT_EQ(decode_png(read_test_data("rgba.png")).elements, make_ramp({8}, ElementType::u8).elements);
    const Array jpeg = decode_jpeg(read_test_data("progressive.jpg"));
    EXPECT_THAT(jpeg.shape, ElementsAre(5, 9, 3));
    EXPECT_THAT(get_values(transpose_array(decode_jpeg(encode_jpeg(jpeg)), {2, 0, 1}).elements)[45],
                DoubleNear(100, 2));
}

TEST(ImageIo, RejectsTruncatedFiles) {
    const std::string png = read_test_data("rgba.png"), jpeg = read_test_data("progressive.jpg");
    EXPECT_THAT(get_error_message([&] { decode_png(png.substr(0, 45)); }), HasSubstr("truncated"));
    EXPECT_THAT(get_error_message([&] { decode_jpeg(jpeg.substr(0, jpeg.size() - 20)); }), HasSubstr("Premature end"));
}

TEST(ImageIo, PngRoundTripsMoreThanAMillionRowsOrColumns) {
    constexpr int64_t extent = 1'000'001;
    for (const Shape &shape : {Shape{1, extent, 1}, Shape{extent, 1, 1}}) {
        Array image{shape, Buffer(ElementType::u8, extent)};
        for (int64_t index = 0; index < extent; ++index) image.elements.set(index, static_cast<double>(index % 251));
        const Array decoded = decode_png(encode_png(image));
        EXPECT_EQ(decoded.shape, shape);
        EXPECT_TRUE(decoded.elements == image.elements);
    }
}

}  // namespace
}  // namespace convc
