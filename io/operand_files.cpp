#include "io/operand_files.h"

#include <string>
#include <utility>

#include "io/image_io.h"
#include "io/layer_inference.h"
#include "io/npy.h"
#include "support/error.h"
#include "support/files.h"

namespace convc {
namespace {

struct TensorFile {
    Buffer elements;  // dense, in the layer's layout
    Extents extents;
    int rank;  // as stored in the file; 4 for an image
};

TensorFile decode_tensor(std::string_view bytes, Layout layout) {
    const bool nhwc = layout == Layout::nhwc, is_image = is_png(bytes) || is_jpeg(bytes);
    Array array = !is_image ? decode_npy(bytes) : is_png(bytes) ? decode_png(bytes) : decode_jpeg(bytes);
    if (is_image && !nhwc) array = transpose_array(array, {2, 0, 1});
    Shape &shape = array.shape;
    const int rank = is_image ? 4 : static_cast<int>(shape.size());
    if (rank < 2 || rank > 4) throw_input_error("the shape is {}, but a tensor has 2, 3 or 4 axes", to_string(shape));
    if (shape.size() == 2) shape.insert(nhwc ? shape.end() : shape.begin(), 1);
    if (shape.size() == 3) shape.insert(shape.begin(), 1);
    return {std::move(array.elements), get_extents(layout, shape), rank};
}

TensorFile read_tensor(const std::filesystem::path &path, Layout layout) {
    const std::string bytes = read_file(path);
    return run_with_error_context(path.string(), [&] { return decode_tensor(bytes, layout); });
}

NamedNpy read_npy(const std::filesystem::path &path) { return {path.string(), path.empty() ? "" : read_file(path)}; }

void infer_from_paths(PartialLayer &partial, const OperandPaths &paths) {
    Layer &layer = partial.layer;
    infer_bias_and_check_scale(partial, !paths.bias.empty(), !paths.scale.empty(), "--");
    if (!partial.keys.contains("residual") && !paths.residual.empty()) layer.residual = Residual::before_activation;
    require_argument("--residual", layer.has_residual(), !paths.residual.empty(), "residual=true or residual=after");
}

void infer_from_input(PartialLayer &partial, const TensorFile &input) {
    Layer &layer = partial.layer;
    if (!partial.keys.contains("input")) set_input_extents(layer, input.extents);
    require_extents(layer, Tensor::input, input.extents, "omit input= to use the file's shape");
    if (!partial.keys.contains("input_type") && input.elements.type() != ElementType::i32)
        layer.input_type = input.elements.type();
}

/// Converts dense elements to the element type and the strides of `tensor`.
Buffer convert_to_operand(const Layer &layer, Tensor tensor, Buffer dense) {
    dense = convert_elements(std::move(dense), layer.type(tensor));
    if (layer.pitch(tensor).empty()) return dense;
    return add_stride_padding(layer, tensor, dense);
}

}  // namespace

LoadedLayer load_layer(std::string_view layer_text, const OperandPaths &paths) {
    PartialLayer partial = parse_layer_for_inference(layer_text);
    const Layer &layer = partial.layer;
    infer_from_paths(partial, paths);
    TensorFile input = read_tensor(paths.input, layer.layout);
    run_with_error_context(paths.input.string(), [&] { infer_from_input(partial, input); });

    Operands operands = bind_parameters(partial, read_npy(paths.weights), read_npy(paths.bias), read_npy(paths.scale));
    set_input_extents(operands.layer, input.extents);
    validate(operands.layer);
    const Layer &static_layer = operands.layer = bind_dynamic_dims(operands.layer);

    operands.input = run_with_error_context(paths.input.string(), [&] {
        return convert_to_operand(static_layer, Tensor::input, std::move(input.elements));
    });
    if (layer.has_residual()) {
        TensorFile residual = read_tensor(paths.residual, layer.layout);
        operands.residual = run_with_error_context(paths.residual.string(), [&] {
            require_extents(static_layer, Tensor::residual, residual.extents, "it must have the output's shape");
            return convert_to_operand(static_layer, Tensor::residual, std::move(residual.elements));
        });
    }
    return {layer, std::move(operands), input.rank};
}

}  // namespace convc
