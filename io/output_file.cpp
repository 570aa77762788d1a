#include "io/output_file.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "io/image_io.h"
#include "io/npy.h"
#include "spec/layer_text.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace convc {
namespace {

struct Range {
    double black, white;
};

Range find_finite_range(const Buffer &elements) {
    Range range{std::numeric_limits<double>::max(), std::numeric_limits<double>::lowest()};
    for (int64_t index = 0; index < elements.count(); ++index) {
        const double value = elements.get(index);
        if (std::isfinite(value)) range = {std::min(range.black, value), std::max(range.white, value)};
    }
    return range;
}

}  // namespace

OutputFile::Format OutputFile::get_format(const std::filesystem::path &path) {
    const std::string extension = to_lower_case(path.extension().string());
    if (extension == ".npy") return Format::npy;
    if (extension == ".png") return Format::png;
    if (extension == ".jpg" || extension == ".jpeg") return Format::jpeg;
    throw_input_error("{}: the output's name must end in .npy, .png, .jpg or .jpeg", path.string());
}

OutputFile::OutputFile(std::filesystem::path path, const LoadedLayer &loaded, bool normalize)
    : path_(std::move(path)), format_(get_format(path_)), layer_(loaded.operands.layer), input_rank_(loaded.input_rank),
      normalize_(normalize) {
    if (format_ == Format::npy) {
        if (normalize)
            throw_input_error("--normalize is only for PNG and JPEG files, but the output is {}", path_.string());
        return;
    }
    const bool png = format_ == Format::png;
    if (layer_.batch != 1 || (png ? layer_.filters > 4 : layer_.filters != 1 && layer_.filters != 3)) {
        throw_input_error("{}: the output is {}, but this format holds one image of {} channels; write a .npy file",
                          path_.string(), format_shape(layer_.layout, layer_.extents(Tensor::output)),
                          png ? "1 to 4" : "1 or 3");
    }
    if (const Extents extents = layer_.extents(Tensor::output);
        !png && std::max(extents.height, extents.width) > max_jpeg_extent) {
        throw_input_error("{}: the output has {}x{} pixels, but a JPEG has at most {} on each side; write a .png file",
                          path_.string(), extents.height, extents.width, max_jpeg_extent);
    }
}

Array OutputFile::convert_to_image(const Array &output) const {
    const bool is_16_bit = layer_.output_type == ElementType::u16 ||
                           (layer_.input_type == ElementType::u16 && get_element_bytes(layer_.output_type) > 1);
    const ElementType type = is_16_bit && format_ == Format::png ? ElementType::u16 : ElementType::u8;
    const Range range = normalize_ ? find_finite_range(output.elements) : Range{0, is_16_bit ? 65535.0 : 255.0};
    const double gain = static_cast<double>(get_integer_range(type).max_value) / (range.white - range.black);
    Array image{Shape(output.shape.begin() + 1, output.shape.end()), Buffer(type, output.elements.count())};
    for (int64_t index = 0; index < output.elements.count(); ++index) {
        image.elements.set(index, (output.elements.get(index) - range.black) * gain);
    }
    if (layer_.layout == Layout::nchw) return transpose_array(image, {1, 2, 0});
    return image;
}

void OutputFile::write(const Buffer &output) const {
    const MemoryOrder sizes = to_memory_order(layer_.layout, layer_.extents(Tensor::output));
    Array array{Shape(std::begin(sizes.of_axis), std::end(sizes.of_axis)),
                layer_.output_pitch.empty() ? output : remove_stride_padding(layer_, Tensor::output, output)};
    if (format_ == Format::png) return write_file(path_, encode_png(convert_to_image(array)));
    if (format_ == Format::jpeg) return write_file(path_, encode_jpeg(convert_to_image(array)));
    // The output omits the axes that the input omitted.
    if (input_rank_ == 2 && layer_.filters == 1)
        array.shape.erase(array.shape.begin() + (layer_.layout == Layout::nhwc ? 3 : 1));
    if (input_rank_ < 4) array.shape.erase(array.shape.begin());
    write_file(path_, encode_npy(array));
}

}  // namespace convc
