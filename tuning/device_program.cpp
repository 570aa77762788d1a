#include "tuning/device_program.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "emit/c_interface.h"
#include "emit/toolchain.h"
#include "emit/wrapper_source.h"
#include "execution/runner.h"
#include "planner/records.h"
#include "planner/search.h"
#include "support/files.h"
#include "support/generated_files.h"
#include "support/install_files.h"
#include "tuning/tuner.h"

namespace convc {
namespace {

constexpr std::string_view tuner_source = R"(#include "tuning/device/main.cpp"
#include "execution/timing.cpp"
#include "spec/buffer.cpp"
#include "spec/check.cpp"
#include "spec/layer.cpp"
#include "spec/operands.cpp"
#include "spec/reference.cpp"
)";

constexpr std::string_view table_template = R"({header}
#include "tuning/device/tuning_task.h"
{functions}
std::vector<convc::TuningTask> convc::get_tuning_tasks() {{
    std::vector<TuningTask> tasks;
{tasks}
    return tasks;
}}
)";

constexpr std::string_view candidate_template = R"cpp(
        {{"{plan}", R"json({record_prefix})json", R"json({record_suffix})json",
         {name}_pack_untyped, {name}_run_untyped, {name}_level, {macro}_PACKED_BYTES, {macro}_WORKSPACE_BYTES}},)cpp";

/// The initialiser of a CandidateKernel for the library layer `name`.
std::string format_candidate(const std::string &name, const PlannedKernel &kernel) {
    // The budget is 0, so that `convc tune` uses the record as a seed and does not skip the layer.
    const auto [prefix, suffix] = format_record_around_time(make_record(kernel.problem, kernel.plan, 0, 0));
    return fmt::format(candidate_template, fmt::arg("plan", to_string(kernel.plan)), fmt::arg("record_prefix", prefix),
                       fmt::arg("record_suffix", suffix), fmt::arg("name", name),
                       fmt::arg("macro", to_upper_case(name)));
}

/// Writes libcandidates.a to `directory`, and returns the source of get_tuning_tasks.
std::string emit_candidates(std::span<const PlannedTuningTask> tasks, LibraryOptions options,
                            const std::filesystem::path &directory) {
    std::vector<LibraryLayer> layers;
    std::string functions, statements;
    for (const auto &[task_name, kernels] : tasks) {
        const Problem &problem = kernels.front().problem;
        const Layer static_layer = bind_benchmark_sizes(problem.layer);
        std::string candidates;
        for (const PlannedKernel &kernel : kernels) {
            const std::string name = fmt::format("candidate{}", layers.size());
            layers.push_back({name, {kernel}});
            functions += make_untyped_wrappers(name, problem.layer, get_dynamic_sizes(static_layer));
            candidates += format_candidate(name, kernel);
        }
        statements += fmt::format("    tasks.push_back({{\"{}\", \"{}\", {}, {}, {}, {{{}}}}});\n", task_name,
                                  problem.isa.name, format_layer_literal(static_layer), problem.threads,
                                  problem.cold_weights ? problem.cpu.l3_kib : 0, candidates);
    }
    options.directory = directory;
    options.name = "candidates";
    emit_library(layers, options);
    return fmt::format(table_template, fmt::arg("header", read_file(directory / "candidates.h")),
                       fmt::arg("functions", functions), fmt::arg("tasks", statements));
}

}  // namespace

std::vector<PlannedKernel> select_device_candidates(const PlannedKernel &baseline, size_t count) {
    using KeyFunction = std::string (*)(const Plan &);
    const KeyFunction get_algorithm = [](const Plan &plan) { return plan.algorithm; };
    const std::vector<Candidate> candidates = find_candidates(baseline.problem);
    std::vector<PlannedKernel> kernels{baseline};
    for (const KeyFunction get_key : {get_algorithm, KeyFunction{format_variant}, KeyFunction{to_string}}) {
        std::set<std::string> seen;
        for (const PlannedKernel &kernel : kernels) seen.insert(get_key(kernel.plan));
        for (const Candidate &candidate : candidates) {
            const bool is_competitive = candidate.microseconds <= pruning_cost_ratio * candidates.front().microseconds;
            if (kernels.size() < count && is_competitive && seen.insert(get_key(candidate.plan)).second)
                kernels.push_back({baseline.problem, candidate.plan});
        }
    }
    std::rotate(kernels.begin(), kernels.begin() + 1, kernels.end());
    return kernels;
}

std::filesystem::path emit_device_program(std::span<const PlannedTuningTask> tasks, const LibraryOptions &options) {
    require_writable_directory(options.directory);
    const std::vector<std::string> previous_names = find_generated_program(options.directory, options.name);
    require_replaceable_files(options.directory, {options.name}, previous_names);
    const TemporaryDirectory build_directory;
    const std::string table = emit_candidates(tasks, options, build_directory.path());
    const Toolchain toolchain(tasks.front().kernels.front().problem.isa.arch, options, build_directory.path());
    Cache cache(options.cache);
    const auto compile = [&](const std::string &base_name, std::string_view source) {
        return toolchain.compile(base_name, amalgamate_sources(source, "convc_board"), cache);
    };
    toolchain.link_static_program({compile("main", tuner_source), compile("table", table), "libcandidates.a"},
                                  options.name);
    return install_files_atomically(build_directory.path(), {options.name}, options.directory, previous_names).front();
}

}  // namespace convc
