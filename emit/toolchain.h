// Runs the external C++ compiler, archiver and linker for a target.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "emit/emitter.h"
#include "support/cache.h"

namespace convc {

/// File names are relative to `directory`, so that no build path is embedded in a library.
class Toolchain {
public:
    Toolchain(std::string_view arch, const LibraryOptions &options, std::filesystem::path directory);

    /// False if there is no compiler for the target, in which case the runtime is emitted as source.
    bool can_compile() const { return !compiler.empty(); }

    /// Compiles C++ source to `<base_name>.o`, and returns that file name.
    std::string compile(const std::string &base_name, std::string_view text) const;
    std::string compile(const std::string &base_name, std::string_view text, Cache &cache) const;
    void archive(const std::vector<std::string> &objects, const std::string &library) const;
    void link_shared(const std::vector<std::string> &objects, const std::string &library) const;
    void link_static_program(const std::vector<std::string> &inputs, const std::string &program) const;

private:
    std::vector<std::string> get_compile_flags() const;
    std::string run_compiler(std::vector<std::string> flags, const std::vector<std::string> &files) const;

    std::vector<std::string> compiler;
    std::string archiver;
    std::vector<std::string> target_flags;
    std::filesystem::path directory;
};

/// The compiler flags that the target's ABI needs and that a compiler for another system does not imply.
std::vector<std::string> get_abi_flags(std::string_view arch, OperatingSystem system);

/// The name of the architecture in GNU tools and qemu, such as "aarch64".
std::string get_gnu_arch_name(std::string_view arch);

}  // namespace convc
