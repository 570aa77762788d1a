// CPU models: the microarchitecture parameters that the cost model reads.
#pragma once

#include <span>
#include <string_view>

namespace convc {

struct Cpu {
    std::string_view name;
    std::string_view arch;
    double gigahertz;
    int vector_bits;      // the datapath width; wider vectors take two micro-ops
    int fma_port_count;   // fused multiply-adds per cycle
    int fadd_port_count;  // additions per cycle on ports other than the FMA ports
    int fma_latency;
    double loads, stores;  // vectors per cycle
    int issue_width;
    int l1_kib, l2_kib, l3_kib;
    double l2_bytes_per_cycle, l3_bytes_per_cycle, memory_bytes_per_cycle;
};

std::span<const Cpu> get_all_cpus();

/// For an unknown name, throws an InputError that lists the known ones.
const Cpu &get_cpu_by_name(std::string_view name);

/// The model that best matches the host CPU.
const Cpu &get_host_cpu();

}  // namespace convc
