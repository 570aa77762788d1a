#include "target/targets.h"

#include <algorithm>

#include "runtime/isa_detection.h"
#include "support/error.h"
#include "support/text.h"

namespace convc {

bool host_supports_isa(const Isa &isa) { return cpu_supports_isa(get_runtime_isa_index(isa)); }

const Isa &get_host_isa() {
    const std::span<const Isa> isas = get_all_isas();
    const auto newest = std::find_if(isas.rbegin(), isas.rend(), host_supports_isa);
    if (newest == isas.rend())
        throw_input_error("this CPU supports none of the instruction sets of convc; specify --target");
    return *newest;
}

std::vector<std::string_view> get_arch_names() {
    std::vector<std::string_view> names;
    for (const Isa &isa : get_all_isas()) {
        if (std::ranges::count(names, isa.arch) == 0) names.push_back(isa.arch);
    }
    return names;
}

std::vector<Isa> parse_targets(std::string_view targets) {
    std::vector<std::string_view> known = get_arch_names();
    for (const Isa &isa : get_all_isas()) known.push_back(isa.name);
    known.emplace_back("host");
    const std::string text = to_lower_case(targets);
    std::vector<std::string_view> names = split(text, ',');
    for (std::string_view &name : names) {
        if (std::ranges::count(known, name) == 0)
            throw_input_error("unknown target {}; {}", quote_for_message(name), suggest_nearest_name(name, known));
        if (name == "host") name = get_host_isa().name;
    }
    std::vector<Isa> isas;
    for (const Isa &isa : get_all_isas()) {
        if (std::ranges::count(names, isa.name) + std::ranges::count(names, isa.arch) > 0) isas.push_back(isa);
    }
    return isas;
}

void require_single_arch(const std::vector<Isa> &isas) {
    const std::string_view first = isas.front().arch, last = isas.back().arch;
    if (first != last)
        throw_input_error("a library has one architecture, but --target includes both {} and {}", first, last);
}

bool generate_same_code(const Isa &first, const Isa &second, const Layer &layer) {
    return first.arch == second.arch && first.halide_features == second.halide_features &&
           (layer.weight_type != ElementType::i8 || first.byte_dot == second.byte_dot) &&
           (layer.weight_type != ElementType::bf16 || first.bfloat_dot == second.bfloat_dot);
}

bool can_run_isa(const Isa &isa) { return host_supports_isa(isa) || isa.arch != get_host_isa().arch; }

const Isa &select_runnable_isa(const std::vector<Isa> &isas) {
    auto newest = std::find_if(isas.rbegin(), isas.rend(), host_supports_isa);
    if (newest == isas.rend()) newest = std::find_if(isas.rbegin(), isas.rend(), can_run_isa);
    if (newest == isas.rend()) throw_input_error("this CPU does not support the target {}", isas.front().name);
    return *newest;
}

void require_timeable(const Isa &isa) {
    if (!host_supports_isa(isa))
        throw_input_error("the target {} cannot be timed on this CPU; run this command on a machine that supports it",
                          isa.name);
}

}  // namespace convc
