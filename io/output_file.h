// Writes a layer's output as a .npy, PNG or JPEG file, selected by the file extension.
#pragma once

#include <filesystem>

#include "io/array.h"
#include "io/operand_files.h"

namespace convc {

class OutputFile {
public:
    /// Throws an InputError if the format cannot represent the layer's output. `normalize` rescales an image's
    /// values to the format's full range; otherwise they are rounded and saturated.
    OutputFile(std::filesystem::path path, const LoadedLayer &loaded, bool normalize);

    /// `output` has the layer's output strides.
    void write(const Buffer &output) const;

private:
    enum class Format { npy, png, jpeg };
    static Format get_format(const std::filesystem::path &path);
    Array convert_to_image(const Array &output) const;

    std::filesystem::path path_;
    Format format_;
    Layer layer_;
    int input_rank_;
    bool normalize_;
};

}  // namespace convc
