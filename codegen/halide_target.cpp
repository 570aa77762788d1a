#include "codegen/halide_target.h"

#include <algorithm>
#include <array>
#include <string_view>

#include <fmt/format.h>

namespace convc {
namespace {

std::string_view get_halide_os_name(const Isa &isa, OperatingSystem system) {
    // Android reserves x18 on ARM64, but Halide 21 gives LLVM a generic Linux triple for it, and has no feature that
    // reserves the register. Fuchsia has the same object format and calling convention, and LLVM reserves x18 for it.
    // A kernel makes no system calls.
    if (system == OperatingSystem::android && isa.arch == "arm64") return "fuchsia";
    constexpr std::array names{"linux", "android", "osx", "windows"};
    return names.at(static_cast<size_t>(system));
}

Halide::Target parse_target(const Isa &isa, OperatingSystem system, std::string_view extra_features) {
    std::string text =
        fmt::format("{}-{}-no_runtime-no_asserts-no_bounds_query", isa.halide_arch, get_halide_os_name(isa, system));
    for (const std::string_view features : {isa.halide_features, extra_features})
        if (!features.empty()) text += fmt::format("-{}", features);
    return Halide::Target(text);
}

/// Halide offers the x86 dot products only as part of the Zen 4 target. These are the mnemonics of that target's other
/// extensions, which the runtime does not check for.
bool has_unchecked_x86_instruction(std::string_view assembly) {
    constexpr std::array mnemonics{"vpermb",  "vpermi2b",      "vpermt2b",      "vpmultishift", "vpshld",
                                   "vpshrd",  "vpcompressb",   "vpcompressw",   "vpexpandb",    "vpexpandw",
                                   "vpopcnt", "vpshufbit",     "vpmadd52",      "gf2p8",        "extrq",
                                   "insertq", "vcvtneps2bf16", "vcvtne2ps2bf16"};
    return std::ranges::any_of(mnemonics, [&](const char *mnemonic) { return assembly.contains(mnemonic); });
}

}  // namespace

Halide::Target make_halide_target(const Isa &isa, OperatingSystem system) { return parse_target(isa, system, ""); }

Halide::Target select_codegen_target(const Isa &isa, bool uses_dot_products, const AssemblyGenerator &generate_assembly,
                                     OperatingSystem system) {
    if (uses_dot_products && !isa.dot_features.empty()) {
        const Halide::Target target = parse_target(isa, system, isa.dot_features);
        if (target.arch != Halide::Target::X86 || !has_unchecked_x86_instruction(generate_assembly(target)))
            return target;
    }
    return make_halide_target(isa, system);
}

}  // namespace convc
