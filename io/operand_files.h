// Loads a layer's operands from .npy, PNG and JPEG files.
#pragma once

#include <filesystem>
#include <string_view>

#include "io/array.h"
#include "spec/operands.h"

namespace convc {

/// An empty path means that the operand is absent.
struct OperandPaths {
    std::filesystem::path input, weights, bias, residual, scale;
};

struct LoadedLayer {
    Layer layer;  // the layer to compile; unlike operands.layer, it keeps its dynamic dimensions
    Operands operands;
    int input_rank = 4;  // 3 for a .npy input without a batch axis, and 2 without a channel axis either
};

/// Infers the keys that `layer_text` omits from the files' shapes and element types. If a file does not fit, the
/// InputError names the file, both shapes and the likely cause.
LoadedLayer load_layer(std::string_view layer_text, const OperandPaths &paths);

}  // namespace convc
