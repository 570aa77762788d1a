#include "planner/planner.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "planner/search.h"
#include "support/error.h"
#include "support/text.h"
#include "target/targets.h"

namespace convc {
namespace {

bool matches_problem(const Record &record, const Layer &canonical_layer, const Problem &problem) {
    const auto record_isa = std::ranges::find(get_all_isas(), record.target, &Isa::name);
    return record.layer == canonical_layer && record.thread_count == problem.threads &&
           record.cold_weights.value_or(problem.cold_weights) == problem.cold_weights &&
           record_isa != get_all_isas().end() && generate_same_code(*record_isa, problem.isa, canonical_layer);
}

}  // namespace

std::string_view to_string(PlanSource source) {
    if (source == PlanSource::forced) return "forced";
    return source == PlanSource::record ? "record" : "estimate";
}

std::vector<Candidate> find_best_of_each_variant(const Problem &problem) {
    std::set<std::string> seen;
    std::vector<Candidate> best;
    for (const Candidate &candidate : find_candidates(problem)) {
        if (seen.insert(format_variant(candidate.plan)).second) best.push_back(candidate);
    }
    return best;
}

Planner::Planner(const PlanningOptions &options, WarningHandler warn)
    : warn_(std::move(warn)), isas_(parse_targets(options.targets)),
      targets_host_(std::ranges::count(split(to_lower_case(options.targets), ','), "host") > 0),
      thread_count_(options.threads), cold_weights_(options.cold_weights), require_record_(options.require_record) {
    if (const std::string cpu = to_lower_case(options.cpu); !cpu.empty())
        cpu_ = cpu == "host" ? get_host_cpu() : get_cpu_by_name(cpu);
    for (const Isa &isa : isas_) {
        if (cpu_ && cpu_->arch != isa.arch) {
            throw_input_error("--cpu {} is an {} CPU, but the target is {}", cpu_->name, cpu_->arch, isa.name);
        }
    }
    if (!options.plan.empty())
        forced_plan_ = run_with_error_context("--plan", [&] { return parse_plan(options.plan); });
    for (const std::filesystem::path &file : options.record_files) {
        records_.append_range(read_records(file, warn_));
    }
}

Problem Planner::make_problem(const Layer &layer, const Isa &isa) const {
    const bool for_host = targets_host_ && isa.name == get_host_isa().name;
    return {layer, isa, cpu_.value_or(for_host ? get_host_cpu() : get_cpu_by_name(isa.generic_cpu)), thread_count_,
            cold_weights_};
}

std::vector<Isa> Planner::get_distinct_isas(const Layer &layer) const {
    const auto is_duplicate = [&](const Isa &older, const Isa &newer) {
        return generate_same_code(older, newer, layer) &&
               make_problem(layer, older).cpu.name == make_problem(layer, newer).cpu.name;
    };
    std::vector<Isa> isas;
    std::ranges::unique_copy(isas_, std::back_inserter(isas), is_duplicate);
    return isas;
}

std::optional<SelectedPlan> Planner::find_recorded_plan(const Problem &problem) const {
    const Layer layer = canonicalize_layer(problem.layer);
    std::optional<SelectedPlan> last_match;
    std::set<std::string_view> cpus;
    for (const Record &record : records_) {
        if (!matches_problem(record, layer, problem) || (cpu_ && record.cpu != cpu_->name)) continue;
        SelectedPlan selected{{problem, record.plan}, PlanSource::record, record};
        // The kernel must be compiled for the CPU model that it was measured with.
        const auto record_cpu = std::ranges::find(get_all_cpus(), record.cpu, &Cpu::name);
        if (record_cpu != get_all_cpus().end()) selected.kernel.problem.cpu = *record_cpu;
        try {
            require_legal(selected.kernel.problem, record.plan);
            last_match = std::move(selected);
            cpus.insert(record.cpu);
        } catch (const InputError &error) {
            warn_(fmt::format("{}: skipping this record: {}", record.source_location, error.what()));
        }
    }
    if (cpus.size() > 1)
        throw_input_error("there are records for several CPUs ({}); choose one with --cpu", fmt::join(cpus, ", "));
    return last_match;
}

SelectedPlan Planner::select_plan(const Layer &layer, const Isa &isa) const {
    const Problem problem = make_problem(layer, isa);
    if (forced_plan_) {
        run_with_error_context(fmt::format("--plan on {}", isa.name), [&] { require_legal(problem, *forced_plan_); });
        return {{problem, *forced_plan_}, PlanSource::forced};
    }
    if (std::optional<SelectedPlan> recorded = find_recorded_plan(problem)) return *recorded;
    if (require_record_) {
        throw CheckFailed(fmt::format("no tuning record for {} with {} thread(s) and {} weights{}", isa.name,
                                      thread_count_, cold_weights_ ? "cold" : "warm",
                                      cpu_ ? fmt::format(" on {}", cpu_->name) : ""));
    }
    return {{problem, find_candidates(problem).front().plan}, PlanSource::estimate};
}

}  // namespace convc
