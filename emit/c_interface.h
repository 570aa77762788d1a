// The C interface of one layer, as data. Both the generated header and the wrapper source are formatted from it.
#pragma once

#include <string>
#include <vector>

#include "emit/emitter.h"
#include "runtime/run.h"

namespace convc {

struct CParameter {
    std::string type, name;  // the type ends in a space or an asterisk
    std::string field;       // for a dynamic size, its member of DynamicSizes
    int64_t value = 0;       // and that member's value
};

struct CFunction {
    std::string comment, result, suffix;  // the function is named <symbol prefix>_<suffix>
    std::vector<CParameter> parameters;
    std::string body;  // C++ in which `layer` is the Descriptor and `isa_names` has one name for each kernel

    /// With types for a declaration, or without for a call.
    std::string format_parameters(bool includes_types) const;
};

struct CArray {
    std::string element, suffix;
    size_t count;
    std::string_view bytes;
};

/// A layer whose kernels have been compiled.
struct CompiledLayer {
    const LibraryLayer &source;
    std::string symbol_prefix;  // --prefix and the layer's name
    /// A hash that is appended to the layer's linker symbols, so that a header links only with its own library.
    std::string fingerprint;
    std::vector<std::string> kernel_symbols;
    std::vector<IsaKernel> kernels;  // with null function pointers

    Descriptor get_descriptor() const;
    std::vector<CFunction> get_functions() const;
    std::vector<CArray> get_arrays() const;
    std::string get_public_name(const std::string &suffix) const { return symbol_prefix + "_" + suffix; }
    std::string get_fingerprinted_name(const std::string &suffix) const {
        return get_public_name(suffix) + "_" + fingerprint;
    }
};

/// C source that gives every layer the same signatures. It must follow the library's header, binds each dynamic size to
/// its value in `sizes`, and defines:
///   static int <symbol_prefix>_pack_untyped(weights, bias, scale, packed)
///   static int <symbol_prefix>_run_untyped(input, residual, packed, output, workspace, pool)
std::string make_untyped_wrappers(const std::string &symbol_prefix, const Layer &layer, const DynamicSizes &sizes);

std::string to_upper_case(std::string text);

/// The prefix of the macros that describe the whole library.
std::string get_library_macro_prefix(const LibraryOptions &options);

}  // namespace convc
