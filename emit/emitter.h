// Compiles planned layers into a library in a directory: NAME.h, libNAME.a and optionally libNAME.so.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "codegen/compile.h"

namespace convc {

struct LibraryLayer {
    std::string name;
    /// One per instruction set, from the oldest to the newest. All have the same layer, thread count and architecture.
    std::vector<PlannedKernel> kernels;
    /// If not empty, the library contains these bytes as the arrays `<name>_weights` and `<name>_bias`.
    std::string weights, bias;

    const Problem &get_problem() const { return kernels.front().problem; }
};

struct LibraryOptions {
    std::filesystem::path directory;
    std::string name;    // letters, digits and "_-.+"
    std::string prefix;  // of every function, array and macro
    bool shared = false;
    OperatingSystem system = OperatingSystem::gnu_linux;
    /// A GCC or Clang for the target, followed by its flags. If empty, Linux targets use the default compiler, and
    /// other targets get the runtime as source, in NAME_runtime.cpp.
    std::vector<std::string> compiler;
    std::string archiver;              // empty means ar or llvm-ar
    std::filesystem::path cache = {};  // the directory of the object cache; empty disables it
};

/// Throws an InputError for a name that is invalid in a C identifier or a file name, or that collides with another.
/// `emit_library` also calls this. Commands call it to fail before planning.
void require_usable_names(std::span<const std::string> layer_names, const LibraryOptions &options);

/// Returns the files written. They replace existing files only when all are complete, so a failure changes nothing.
/// The output is deterministic.
std::vector<std::filesystem::path> emit_library(std::span<const LibraryLayer> layers, const LibraryOptions &options);

}  // namespace convc
