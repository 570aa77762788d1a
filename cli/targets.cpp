// `convc targets`: lists the architectures, instruction sets and CPU models.
#include "target/targets.h"

#include <fmt/format.h>

#include "cli/commands.h"

namespace convc {

void targets_command() {
    fmt::print("{:20}this machine: {}, planned for {}\n", "host", get_host_isa().name, get_host_cpu().name);
    for (const std::string_view arch : get_arch_names()) {
        std::vector<std::string_view> cpus;
        for (const Cpu &cpu : get_all_cpus()) {
            if (cpu.arch == arch) cpus.push_back(cpu.name);
        }
        fmt::print("{:20}every instruction set below, dispatched at run time; --cpu {}\n", arch, fmt::join(cpus, ", "));
        for (const Isa &isa : parse_targets(arch)) {
            const std::string_view support = host_supports_isa(isa) ? "runs here"
                                             : can_run_isa(isa)     ? "runs under qemu"
                                                                    : "does not run here";
            fmt::print("{:19} {} registers of {} floats; {}\n", isa.name, isa.registers, isa.vector_width, support);
        }
    }
}

}  // namespace convc
