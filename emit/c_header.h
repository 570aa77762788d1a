// Generates a library's C header.
#pragma once

#include <span>
#include <string>

#include "emit/c_interface.h"

namespace convc {

/// The text of NAME.h: C99, with comments that document every layer.
std::string make_c_header(std::span<const CompiledLayer> layers, const LibraryOptions &options, bool runtime_as_source);

}  // namespace convc
