// PNG and JPEG codecs. An image is an Array of height x width x channels, in u8 or u16, with the file's stored values:
// no gamma, colour profile or rotation is applied. Failures are InputErrors.
#pragma once

#include <string>
#include <string_view>

#include "io/array.h"

namespace convc {

inline constexpr int max_jpeg_extent = 65500;  // libjpeg's limit on the height and the width

bool is_png(std::string_view bytes);
bool is_jpeg(std::string_view bytes);

/// A palette becomes RGB, and transparency an alpha channel.
Array decode_png(std::string_view bytes);
Array decode_jpeg(std::string_view bytes);

/// `image` must have one to four channels.
std::string encode_png(const Array &image);
/// `image` must have one or three channels of u8.
std::string encode_jpeg(const Array &image);

}  // namespace convc
