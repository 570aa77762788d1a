// Interprets the shape of a weight array: infers the kernel size and filter count, and diagnoses arrays in another
// framework's axis order.
#pragma once

#include "io/array.h"
#include "spec/layer_text.h"

namespace convc {

/// Sets `kernel` and `filters`, and for a 2-D array `groups`, unless the user specified them. Returns the elements in
/// the layer's weight order and type. Throws an InputError if the shape does not fit the layer, or if it is ambiguous.
Buffer bind_weights(PartialLayer &partial, Array weights);

}  // namespace convc
