#include "emit/toolchain.h"

#include <fmt/format.h>

#include "support/error.h"
#include "support/files.h"
#include "support/process.h"

namespace convc {

std::string get_gnu_arch_name(std::string_view arch) { return arch == "arm64" ? "aarch64" : "x86_64"; }

std::vector<std::string> get_abi_flags(std::string_view arch, OperatingSystem system) {
    // Android, macOS and Windows all reserve x18 as the platform register.
    if (arch == "arm64" && system != OperatingSystem::gnu_linux) return {"-ffixed-x18"};
    return {};
}

Toolchain::Toolchain(std::string_view arch, const LibraryOptions &options, std::filesystem::path directory)
    : compiler(options.compiler), archiver(options.archiver), target_flags(get_abi_flags(arch, options.system)),
      directory(std::move(directory)) {
    if (arch == "arm64") target_flags.emplace_back("-mno-outline-atomics");  // outline atomics are calls into libgcc
    const bool for_linux = options.system == OperatingSystem::gnu_linux;
    const std::string cross_prefix = arch == get_host_cpu().arch ? "" : get_gnu_arch_name(arch) + "-linux-gnu-";
    if (compiler.empty() && for_linux) compiler = {cross_prefix.empty() ? "c++" : cross_prefix + "g++"};
    // GNU ar indexes ELF objects of any architecture, but not Mach-O or COFF.
    const bool is_elf = for_linux || options.system == OperatingSystem::android;
    if (archiver.empty()) archiver = is_elf ? "ar" : "llvm-ar";
    if (options.shared && !(is_elf && can_compile()))
        throw_input_error("--shared needs --os linux, or --os android with a compiler for it; for other systems, link "
                          "the static library into a shared one of your own");
}

std::string Toolchain::run_compiler(std::vector<std::string> flags, const std::vector<std::string> &files) const {
    flags.insert_range(flags.begin(), compiler);
    flags.append_range(files);
    return run_program(flags, directory);
}

std::vector<std::string> Toolchain::get_compile_flags() const {
    std::vector<std::string> flags = {"-std=c++20",
                                      "-O2",
                                      "-fPIC",
                                      "-fvisibility=hidden",
                                      "-ffunction-sections",
                                      "-fdata-sections",
                                      "-fno-exceptions",
                                      "-fno-rtti",
                                      "-fno-stack-protector",
                                      "-pipe"};
    flags.append_range(target_flags);
    return flags;
}

std::string Toolchain::compile(const std::string &base_name, std::string_view text) const {
    write_file(directory / (base_name + ".cpp"), text);
    run_compiler(get_compile_flags(), {"-c", base_name + ".cpp", "-o", base_name + ".o"});
    return base_name + ".o";
}

std::string Toolchain::compile(const std::string &base_name, std::string_view text, Cache &cache) const {
    write_file(directory / (base_name + ".cpp"), text);
    // The preprocessed source covers the system headers, and its macros cover the compiler's version and target.
    const std::string key = fmt::format("{}\n{}{}", fmt::join(compiler, "\n"), run_compiler({"--version"}, {}),
                                        run_compiler(get_compile_flags(), {"-E", "-dD", base_name + ".cpp"}));
    write_file(directory / (base_name + ".o"),
               cache.get(key, [&] { return read_file(directory / compile(base_name, text)); }));
    return base_name + ".o";
}

void Toolchain::archive(const std::vector<std::string> &objects, const std::string &library) const {
    std::vector<std::string> command = {archiver, "rcsD", library};  // D: no timestamps or owner IDs
    command.append_range(objects);
    run_program(command, directory);
}

void Toolchain::link_shared(const std::vector<std::string> &objects, const std::string &library) const {
    // --as-needed drops the C++ library that the driver adds.
    run_compiler({"-shared", "-pthread", "-Wl,--as-needed,-z,noexecstack,-soname," + library, "-o", library}, objects);
}

void Toolchain::link_static_program(const std::vector<std::string> &inputs, const std::string &program) const {
    run_compiler({"-static", "-pthread", "-o", program}, inputs);
}

}  // namespace convc
