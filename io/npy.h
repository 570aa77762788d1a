// A reader and a writer for NumPy's .npy format.
#pragma once

#include <string>
#include <string_view>

#include "io/array.h"

namespace convc {

/// Accepts both byte orders, and C and Fortran order. Types without an ElementType become i32 if every element fits,
/// and f32 otherwise. Two-byte void elements, which is how NumPy saves bfloat16, are bf16. Throws an InputError.
Array decode_npy(std::string_view bytes);

/// NumPy has no bf16, so that is written as f32.
std::string encode_npy(const Array &array);

}  // namespace convc
