// Generates the C++ source that a library contains besides its kernels: descriptors, C functions and the runtime.
#pragma once

#include <span>
#include <string>

#include "emit/c_interface.h"

namespace convc {

/// The two parts of the runtime, as input for `amalgamate_sources`. They are separate objects because each library has
/// a private copy of the first, while all libraries in a program share one copy of the second.
inline constexpr std::string_view runtime_core_source = "#include \"runtime/shapes.cpp\"\n"
                                                        "#include \"runtime/strided_region.cpp\"\n"
                                                        "#include \"runtime/isa_detection.cpp\"\n"
                                                        "#include \"runtime/weight_checks.cpp\"\n"
                                                        "#include \"runtime/run.cpp\"\n"
                                                        "#include \"runtime/tile_scheduler.cpp\"\n";
inline constexpr std::string_view runtime_common_source = "#include \"runtime/pool.cpp\"\n"
                                                          "#include \"runtime/status.cpp\"\n";

/// The descriptors and the C functions.
std::string make_wrapper_source(std::span<const CompiledLayer> layers);

/// A C++ aggregate initialiser that reproduces `layer`.
std::string format_layer_literal(const Layer &layer);

/// A model's weights and biases. They are too large to compile as literals, so `text` embeds `bytes` with .incbin.
struct ArraysSource {
    std::string text, bytes;
};
ArraysSource make_arrays_source(std::span<const CompiledLayer> layers, const std::string &file, OperatingSystem system);

/// Expands the #include lines of embedded sources recursively, and renames namespace convc to `runtime_namespace`, so
/// that libraries from different versions of convc do not share runtime symbols.
std::string amalgamate_sources(std::string_view source, const std::string &runtime_namespace);

}  // namespace convc
