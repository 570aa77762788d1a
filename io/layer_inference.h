// Infers the layer keys that the user omitted from the shapes of arrays, and checks the keys that they specified.
// `convc run` and the Python module share this, so they accept and reject the same arguments.
#pragma once

#include <string>
#include <string_view>

#include "io/array.h"
#include "spec/layer_text.h"
#include "spec/operands.h"

namespace convc {

/// The contents of a .npy file and its name for error messages. An empty name means that the array is absent.
struct NamedNpy {
    std::string name, bytes;
};

/// parse_partial_layer, and the checks that inference relies on.
PartialLayer parse_layer_for_inference(std::string_view layer_text);

/// The extents of a 4-D `shape` whose axes are in the order of `layout`.
Extents get_extents(Layout layout, const Shape &shape);
void set_input_extents(Layer &layer, const Extents &extents);

/// Throws an InputError that ends in `advice` unless `actual` matches every static extent of `tensor`.
void require_extents(const Layer &layer, Tensor tensor, const Extents &actual, std::string_view advice);

/// Throws an InputError unless `argument` is present exactly if the layer needs it. `condition` is the key that does.
void require_argument(std::string_view argument, bool is_needed, bool is_present, std::string_view condition);

/// Infers `bias`, and checks that the layer takes these arrays. `option_prefix` precedes their names in messages.
void infer_bias_and_check_scale(PartialLayer &partial, bool has_bias, bool has_scale, const std::string &option_prefix);

/// Completes and validates the layer, whose input extents must be set. Returns it with the converted arrays.
Operands bind_parameters(PartialLayer &partial, const NamedNpy &weights, const NamedNpy &bias, const NamedNpy &scale);

/// All of the above for a `layer_text` that has `input=`. The arrays are the contents of .npy files, or empty if
/// absent. Dynamic dimensions stay dynamic.
Operands load_parameters(std::string_view layer_text, std::string_view weights, std::string_view bias,
                         std::string_view scale);

/// Binds the dynamic dimensions of `layer` to `shape`. Throws an InputError if the shape does not fit.
Layer bind_input_shape(Layer layer, const Shape &shape);

}  // namespace convc
