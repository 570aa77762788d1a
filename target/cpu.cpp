#include "target/cpu.h"

#include <array>
#include <fstream>
#include <map>
#include <string>

#include "target/find_by_name.h"

namespace convc {
namespace {

// clang-format off
constexpr std::array cpus{
    //                                         ports        FMA     per cycle           KiB              bytes per cycle
    //  name               arch      GHz  bits FMA   FADD   latency loads stores issue L1  L2    L3     L2  L3  memory
    Cpu{"nehalem",         "x86-64", 3.0, 128, 1,    0,     5,      1,    1,     4,    32, 256,  8192,  16, 8,  4},
    Cpu{"haswell",         "x86-64", 3.4, 256, 2,    0,     5,      2,    1,     4,    32, 256,  8192,  28, 12, 5},
    Cpu{"skylake-server",  "x86-64", 2.8, 512, 2,    0,     4,      2,    1,     4,    32, 1024, 24576, 40, 8,  4},
    Cpu{"icelake",         "x86-64", 3.0, 512, 2,    0,     4,      2,    1,     5,    48, 1280, 32768, 44, 9,  4},
    Cpu{"sapphire-rapids", "x86-64", 3.0, 512, 2,    0,     4,      2,    1,     6,    48, 2048, 32768, 44, 9,  4},
    Cpu{"zen2",            "x86-64", 3.3, 256, 2,    2,     5,      2,    1,     5,    32, 512,  16384, 32, 20, 6},
    Cpu{"zen3",            "x86-64", 3.5, 256, 2,    2,     4,      2,    1,     6,    32, 512,  32768, 32, 22, 8},
    Cpu{"zen4",            "x86-64", 3.7, 256, 2,    2,     4,      2,    1,     6,    32, 1024, 32768, 32, 24, 10},
    Cpu{"zen5",            "x86-64", 4.4, 512, 2,    2,     4,      2,    1,     8,    48, 1024, 32768, 56, 26, 10},
    Cpu{"cortex-a53",      "arm64",  1.5, 128, 1,    0,     8,      0.5,  0.5,   2,    32, 512,  512,   8,  2,  2},
    Cpu{"cortex-a55",      "arm64",  1.8, 128, 1,    0,     4,      0.5,  1,     2,    32, 128,  2048,  12, 6,  3},
    Cpu{"cortex-a76",      "arm64",  2.4, 128, 2,    0,     4,      2,    1,     4,    64, 512,  2048,  24, 12, 5},
    Cpu{"neoverse-n1",     "arm64",  2.5, 128, 2,    0,     4,      2,    1,     4,    64, 1024, 32768, 24, 12, 6},
    Cpu{"neoverse-v2",     "arm64",  2.8, 128, 4,    0,     4,      3,    2,     8,    64, 2048, 32768, 32, 16, 10},
    Cpu{"apple-m",         "arm64",  3.2, 128, 4,    0,     4,      3,    2,     8,    128, 4096, 12288, 28, 24, 18},
};
// clang-format on

/// The fields of the first processor in /proc/cpuinfo.
std::map<std::string, std::string> read_cpuinfo_fields() {
    std::map<std::string, std::string> fields;
    std::ifstream file("/proc/cpuinfo");
    for (std::string line; std::getline(file, line) && !line.empty();)
        fields[line.substr(0, line.find_first_of("\t:"))] = line.substr(line.find(':') + 1) + " ";
    return fields;
}

std::string_view detect_host_cpu_name() {
    auto fields = read_cpuinfo_fields();
    const auto has_token = [&](const std::string &field, const std::string &token) {
        return fields[field].contains(" " + token + " ");
    };
    if (fields.contains("CPU part")) {
        if (has_token("CPU implementer", "0x61")) return "apple-m";
        if (has_token("CPU part", "0xd03")) return "cortex-a53";
        if (has_token("CPU part", "0xd05")) return "cortex-a55";
        if (has_token("CPU part", "0xd0b")) return "cortex-a76";
        return has_token("Features", "sve") ? "neoverse-v2" : "neoverse-n1";
    }
    if (!has_token("flags", "avx2")) return "nehalem";
    if (has_token("vendor_id", "AuthenticAMD")) {
        if (has_token("cpu family", "25")) return has_token("flags", "avx512f") ? "zen4" : "zen3";
        return has_token("flags", "avx512f") ? "zen5" : "zen2";
    }
    if (!has_token("flags", "avx512f")) return "haswell";
    if (has_token("flags", "avx512_fp16") || has_token("flags", "amx_tile")) return "sapphire-rapids";
    return has_token("flags", "avx512_vbmi2") ? "icelake" : "skylake-server";
}

}  // namespace

std::span<const Cpu> get_all_cpus() { return cpus; }

const Cpu &get_cpu_by_name(std::string_view name) { return find_by_name(get_all_cpus(), name, "cpu"); }

const Cpu &get_host_cpu() {
    static const Cpu &cpu = get_cpu_by_name(detect_host_cpu_name());
    return cpu;
}

}  // namespace convc
