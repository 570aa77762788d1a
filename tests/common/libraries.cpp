#include "tests/common/libraries.h"

#include <algorithm>

#include "emit/toolchain.h"
#include "planner/planner.h"
#include "support/process.h"
#include "target/targets.h"

namespace convc {

LibraryLayer make_planned_layer(const std::string &name, const Layer &layer, const std::string &targets, int threads) {
    const Planner planner({.targets = targets, .threads = threads}, [](const std::string &) {});
    LibraryLayer result{name, {}};
    for (const Isa &isa : planner.get_distinct_isas(layer))
        result.kernels.push_back(planner.select_plan(layer, isa).kernel);
    return result;
}

std::vector<Plan> find_best_of_each_algorithm(const Problem &problem) {
    std::set<std::string> seen;
    std::vector<Plan> plans;
    for (const Candidate &candidate : find_candidates(problem))
        if (seen.insert(candidate.plan.algorithm).second) plans.push_back(candidate.plan);
    return plans;
}

const Isa *get_previous_isa(const Isa &isa) {
    const Isa *row = &get_isa_by_name(isa.name);
    return row != get_all_isas().data() && row[-1].arch == isa.arch ? row - 1 : nullptr;
}

bool duplicates_previous_isa(const Isa &isa, const Layer &layer) {
    const Isa *previous_isa = get_previous_isa(isa);
    return previous_isa != nullptr && generate_same_code(*previous_isa, isa, layer);
}

std::string make_test_name(std::string_view text) {
    std::string name(text);
    std::ranges::replace(name, '-', '_');
    return name;
}

std::string get_test_program_path(const std::string &name) { return CONVC_SOURCE_DIR "/tests/programs/" + name; }

void link_c_program(const std::filesystem::path &directory, const Strings &files, std::string_view arch) {
    Strings command = {"cc"};
    if (arch != get_host_cpu().arch) command = {get_gnu_arch_name(arch) + "-linux-gnu-gcc", "-static"};
    command.insert(command.end(), {"-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-O1", "-I.", "-o", "main"});
    command.append_range(files);
    command.insert(command.end(), {"-lpthread", "-ldl", "-lm"});
    run_program(command, directory);
}

std::string run_main(const std::filesystem::path &directory, std::string_view arch, const std::string &emulated_cpu) {
    if (emulated_cpu.empty()) return run_program({directory / "main"}, directory);
    return run_program({"qemu-" + get_gnu_arch_name(arch), "-cpu", emulated_cpu, "main"}, directory);
}

}  // namespace convc
