// `convc tune`: runs the tuner on each layer and instruction set, and appends the results to a record file.
#include <algorithm>
#include <iterator>
#include <tuple>

#include "cli/commands.h"
#include "execution/runner.h"
#include "support/error.h"
#include "support/files.h"
#include "target/targets.h"
#include "tuning/tuner.h"

namespace convc {
namespace {

/// Rereads the file, because this or another process may have recorded an equal layer in the meantime.
std::optional<Record> find_existing_record(const std::filesystem::path &record_file, const Problem &problem) {
    const PlanningOptions options{.targets = std::string(problem.isa.name),
                                  .cpu = std::string(problem.cpu.name),
                                  .threads = problem.threads,
                                  .cold_weights = problem.cold_weights,
                                  .record_files = {record_file}};
    return Planner(options, [](const std::string &) {}).select_plan(problem.layer, problem.isa).record;
}

void print_trial(const TrialResult &trial) {
    if (trial.error.empty()) {
        fmt::print(stderr, "  {:12.2f} us  {}\n", trial.microseconds, to_string(trial.plan));
    } else {
        print_warning(fmt::format("dropped [{}]: {}", to_string(trial.plan), trial.error));
    }
}

/// Returns the time and plan columns of the result table, or std::nullopt if no plan passed.
std::optional<std::string> tune_and_record(const std::filesystem::path &record_file, const PlannedKernel &baseline,
                                           double budget_seconds) {
    Problem problem = baseline.problem;
    problem.cpu = get_host_cpu();
    TuningOptions options{.budget_seconds = budget_seconds, .on_trial = print_trial};
    if (const std::optional<Record> existing = find_existing_record(record_file, problem)) {
        if (existing->budget_seconds >= budget_seconds) {
            fmt::print(stderr, "  skipped: already tuned at {}\n", existing->source_location);
            return fmt::format("{:>12}  {:12.2f}  {}", "skipped", existing->microseconds, to_string(existing->plan));
        }
        options.seed_plans = {existing->plan};
    }
    const std::optional<TuningResult> result = tune_problem(problem, baseline.plan, options);
    if (!result) return std::nullopt;
    append_record(record_file, make_record(problem, result->plan, result->microseconds, budget_seconds));
    const std::string baseline_time =
        result->baseline_microseconds ? fmt::format("{:.2f}", *result->baseline_microseconds) : "failed";
    return fmt::format("{:>12}  {:12.2f}  {}", baseline_time, result->microseconds, to_string(result->plan));
}

}  // namespace

void tune_command(const TuneArguments &arguments) {
    if (!(arguments.budget_seconds > 0 && arguments.budget_seconds <= 1e6))
        throw_input_error("--budget is {}, but must be above 0 and at most 1e6 seconds", arguments.budget_seconds);
    const InputLayers input = arguments.layers.read_layers();
    require_distinct_from_inputs("--db", arguments.record_file, input.source_files);
    if (input.model) fmt::print("{}", input.model->get_report());
    const Planner planner = input.make_planner(arguments.planning);
    require_timeable(select_runnable_isa(planner.get_isas()));
    // All layers are planned first, so that an unsupported one is rejected before any tuning time is spent.
    std::vector<std::tuple<std::string_view, PlannedKernel, double>> tasks;
    for (const NamedLayer &layer : input.layers) {
        std::vector<Isa> isas;
        std::ranges::copy_if(planner.get_distinct_isas(layer.layer), std::back_inserter(isas), host_supports_isa);
        const double budget_seconds = arguments.budget_seconds / static_cast<double>(isas.size());
        for (const Isa &isa : isas)
            tasks.emplace_back(layer.name, select_layer_plan(planner, layer, isa).kernel, budget_seconds);
    }
    prepare_record_file(arguments.record_file);
    read_records(arguments.record_file, print_warning);  // prints the warnings about malformed lines once
    warm_up_compiler();

    const size_t name_width = get_name_column_width(input.layers);
    std::string table =
        fmt::format("{:{}}  {:18}  {:>12}  {:>12}  plan\n", "layer", name_width, "target", "untuned us", "tuned us");
    int started_count = 0, failed_count = 0;
    for (const auto &[name, baseline, budget_seconds] : tasks) {
        const std::string_view isa_name = baseline.problem.isa.name;
        fmt::print(stderr, "[{}/{}] {} on {}\n", ++started_count, tasks.size(), name, isa_name);
        const std::optional<std::string> columns = tune_and_record(arguments.record_file, baseline, budget_seconds);
        table += fmt::format("{:{}}  {:18}  {}\n", name, name_width, isa_name, columns.value_or("no plan passed"));
        if (!columns) ++failed_count;
    }
    fmt::print("{}", table);
    if (failed_count > 0)
        throw CheckFailed(fmt::format("no plan passed for {} of {} kernels", failed_count, tasks.size()));
}

}  // namespace convc
