// libpng and libjpeg report errors through a callback that must not return. The callbacks here throw.
#include "io/image_io.h"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <jerror.h>
#include <jpeglib.h>
#include <png.h>

#include "support/error.h"

namespace convc {
namespace {

constexpr int64_t max_pixels = int64_t{1} << 28;
constexpr int jpeg_quality = 95;
static_assert(max_jpeg_extent == JPEG_MAX_DIMENSION);

template <typename Action>
class ScopeExit {
public:
    explicit ScopeExit(Action action) : action_(action) {}
    ScopeExit(const ScopeExit &) = delete;
    ScopeExit &operator=(const ScopeExit &) = delete;
    ~ScopeExit() { action_(); }

private:
    Action action_;
};

void require_supported_size(int64_t height, int64_t width) {
    if (height * width > max_pixels)
        throw_input_error("the image has {}x{} pixels, above the limit of 2^28", height, width);
}

/// By default libpng rejects a height or a width above one million, when reading and when writing.
void remove_png_size_limits(png_structp png) { png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); }

Array make_image(int64_t height, int64_t width, int64_t channels, ElementType type) {
    require_supported_size(height, width);
    return {{height, width, channels}, Buffer(type, height * width * channels)};
}

/// Both libraries take rows as pointers to mutable bytes, even for reading.
std::vector<unsigned char *> get_row_pointers(const Array &image) {
    auto *const first = reinterpret_cast<unsigned char *>(const_cast<std::byte *>(image.elements.data()));
    const size_t height = image.shape[0], row_bytes = image.elements.size_in_bytes() / height;
    std::vector<unsigned char *> rows(height);
    for (size_t row = 0; row < height; ++row) rows[row] = first + row * row_bytes;
    return rows;
}

void on_png_error(png_structp /*png*/, png_const_charp message) { throw_input_error("invalid PNG: {}", message); }
void on_png_warning(png_structp /*png*/, png_const_charp /*message*/) {}

void on_jpeg_error(j_common_ptr jpeg) {
    std::array<char, JMSG_LENGTH_MAX> message{};
    jpeg->err->format_message(jpeg, message.data());
    throw_input_error("invalid JPEG: {}", message.data());
}

/// For missing pixel data, libjpeg only emits a warning and fills in grey.
void on_jpeg_warning(j_common_ptr jpeg, int /*level*/) {
    const int code = jpeg->err->msg_code;
    if (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE) on_jpeg_error(jpeg);
}

jpeg_error_mgr make_jpeg_error_manager() {
    jpeg_error_mgr errors{};
    jpeg_std_error(&errors);
    errors.error_exit = on_jpeg_error;
    errors.emit_message = on_jpeg_warning;
    return errors;
}

}  // namespace

bool is_png(std::string_view bytes) { return bytes.starts_with("\x89PNG"); }
bool is_jpeg(std::string_view bytes) { return bytes.starts_with("\xFF\xD8\xFF"); }

Array decode_png(std::string_view bytes) {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, on_png_error, on_png_warning);
    png_infop info = png_create_info_struct(png);
    const ScopeExit release([&] { png_destroy_read_struct(&png, &info, nullptr); });
    png_set_read_fn(png, &bytes, [](png_structp reader, png_bytep destination, size_t count) {
        auto &unread = *static_cast<std::string_view *>(png_get_io_ptr(reader));
        if (unread.size() < count) throw_input_error("invalid PNG: the file is truncated");
        std::memcpy(destination, unread.data(), count);
        unread.remove_prefix(count);
    });
    remove_png_size_limits(png);
    png_read_info(png, info);
    require_supported_size(png_get_image_height(png, info), png_get_image_width(png, info));  // before libpng allocates
    png_set_expand(png);
    png_set_swap(png);
    png_set_interlace_handling(png);
    png_read_update_info(png, info);
    Array image =
        make_image(png_get_image_height(png, info), png_get_image_width(png, info), png_get_channels(png, info),
                   png_get_bit_depth(png, info) == 16 ? ElementType::u16 : ElementType::u8);
    png_read_image(png, get_row_pointers(image).data());
    return image;
}

std::string encode_png(const Array &image) {
    constexpr std::array colour_types{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                      PNG_COLOR_TYPE_RGB_ALPHA};
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, on_png_error, on_png_warning);
    png_infop info = png_create_info_struct(png);
    const ScopeExit release([&] { png_destroy_write_struct(&png, &info); });
    std::string bytes;
    const auto append = [](png_structp writer, png_bytep source, size_t count) {
        static_cast<std::string *>(png_get_io_ptr(writer))->append(source, source + count);
    };
    png_set_write_fn(png, &bytes, append, [](png_structp /*writer*/) {});
    remove_png_size_limits(png);
    png_set_IHDR(png, info, image.shape[1], image.shape[0], 8 * get_element_bytes(image.elements.type()),
                 colour_types.at(image.shape[2] - 1), PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    png_set_swap(png);
    png_write_image(png, get_row_pointers(image).data());
    png_write_end(png, nullptr);
    return bytes;
}

Array decode_jpeg(std::string_view bytes) {
    jpeg_error_mgr errors = make_jpeg_error_manager();
    jpeg_decompress_struct jpeg{.err = &errors};
    jpeg_create_decompress(&jpeg);
    const ScopeExit release([&] { jpeg_destroy_decompress(&jpeg); });
    jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char *>(bytes.data()), bytes.size());
    jpeg_read_header(&jpeg, TRUE);
    if (jpeg.out_color_space == JCS_CMYK) throw_input_error("this JPEG is CMYK; convert it to RGB");
    Array image = make_image(jpeg.image_height, jpeg.image_width, jpeg.num_components, ElementType::u8);
    jpeg_start_decompress(&jpeg);
    for (unsigned char *row : get_row_pointers(image)) jpeg_read_scanlines(&jpeg, &row, 1);
    return image;
}

std::string encode_jpeg(const Array &image) {
    jpeg_error_mgr errors = make_jpeg_error_manager();
    jpeg_compress_struct jpeg{.err = &errors};
    jpeg_create_compress(&jpeg);
    char *bytes = nullptr;
    size_t size = 0;
    std::FILE *stream = open_memstream(&bytes, &size);
    if (stream == nullptr) throw std::bad_alloc();
    const ScopeExit release([&] {
        jpeg_destroy_compress(&jpeg);
        std::fclose(stream);
        std::free(bytes);
    });
    jpeg_stdio_dest(&jpeg, stream);
    jpeg.image_height = image.shape[0];
    jpeg.image_width = image.shape[1];
    jpeg.input_components = static_cast<int>(image.shape[2]);
    jpeg.in_color_space = jpeg.input_components == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, jpeg_quality, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    for (unsigned char *row : get_row_pointers(image)) jpeg_write_scanlines(&jpeg, &row, 1);
    jpeg_finish_compress(&jpeg);
    return {bytes, size};
}

}  // namespace convc
