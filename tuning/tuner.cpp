#include "tuning/tuner.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <set>
#include <sstream>

#include <fmt/format.h>

#include "execution/runner.h"
#include "execution/timing.h"
#include "planner/planner.h"
#include "planner/search.h"
#include "spec/check.h"
#include "support/process.h"

namespace convc {
namespace {

constexpr double exploration_fraction = 0.4;  // of the budget, before hill climbing starts
constexpr double trial_timeout_factor = 5, baseline_timeout_seconds = 600;
constexpr size_t top_k = 2;

double get_time_seconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

class Tuner {
public:
    Tuner(const Problem &problem, const TuningOptions &options)
        : problem_(problem), options_(options), start_seconds_(get_time_seconds()),
          operands_(make_benchmark_operands(problem.layer)), reference_(compute_sampled_reference(operands_)) {}

    std::optional<TuningResult> run(const Plan &baseline) {
        baseline_ = run_trial(baseline, baseline_timeout_seconds);
        std::deque<Plan> variants = find_variant_plans();
        for (const Plan &seed : options_.seed_plans) variants.push_front(seed);
        while (has_budget_left()) {
            const bool is_exploring = !variants.empty() && get_time_seconds() - start_seconds_ <
                                                               exploration_fraction * options_.budget_seconds;
            std::optional<Plan> next = is_exploring ? std::nullopt : find_unmeasured_neighbor();
            if (!next && variants.empty()) break;
            if (!next) {
                next = variants.front();
                variants.pop_front();
            }
            if (!tried_.contains(to_string(*next)))
                run_trial(*next, std::min(get_trial_timeout(), get_remaining_seconds()));
        }
        return select_best_plan();
    }

private:
    std::deque<Plan> find_variant_plans() const {
        const std::vector<Candidate> candidates = find_best_of_each_variant(problem_);
        std::deque<Plan> plans;
        for (const Candidate &candidate : candidates) {
            if (candidate.microseconds > pruning_cost_ratio * candidates.front().microseconds && !passed_.empty())
                break;
            plans.push_back(candidate.plan);
        }
        return plans;
    }

    /// An unmeasured neighbor of the fastest plan that has one.
    std::optional<Plan> find_unmeasured_neighbor() const {
        for (const TrialResult &trial : passed_) {
            for (const Candidate &neighbor : find_neighbors(problem_, trial.plan)) {
                if (!tried_.contains(to_string(neighbor.plan))) return neighbor.plan;
            }
        }
        return std::nullopt;
    }

    BoundKernel compile_plan(const Plan &plan) const { return {problem_, options_.compile(problem_, plan), operands_}; }

    double check_and_time(const Plan &plan) const {
        BoundKernel kernel = compile_plan(plan);
        const Comparison comparison = compare(reference_, kernel.run());
        if (!comparison.passed()) throw std::runtime_error("wrong result: " + comparison.first_mismatch);
        return kernel.measure_microseconds(5, interleaved_batch_seconds);
    }

    TrialResult run_trial(const Plan &plan, double timeout_seconds) {
        tried_.insert(to_string(plan));
        TrialResult trial{plan};
        const double start_seconds = get_time_seconds();
        try {
            trial.microseconds =
                std::stod(run_in_child([&] { return fmt::to_string(check_and_time(plan)); }, timeout_seconds));
        } catch (const std::runtime_error &error) {
            trial.error = error.what();
        }
        trial.wall_seconds = get_time_seconds() - start_seconds;
        if (trial.error.empty()) {
            passed_.insert(std::ranges::upper_bound(passed_, trial.microseconds, {}, &TrialResult::microseconds),
                           trial);
        }
        // A timeout that the end of the budget caused is not reported as a failure of the plan.
        const bool is_budget_exhausted =
            !trial.error.empty() && trial.wall_seconds >= timeout_seconds && timeout_seconds < get_trial_timeout();
        if (!is_budget_exhausted) options_.on_trial(trial);
        return trial;
    }

    double get_typical_trial_seconds() const { return passed_.empty() ? 0 : passed_.front().wall_seconds; }
    double get_trial_timeout() const {
        return std::max(options_.min_trial_timeout_seconds, trial_timeout_factor * get_typical_trial_seconds());
    }

    /// Up to top_k plans that were faster than the baseline, fastest first, followed by the baseline.
    std::vector<TrialResult> get_top_candidates() const {
        std::vector<TrialResult> trials;
        for (const TrialResult &trial : passed_) {
            if (trial.plan == baseline_.plan || trials.size() == top_k) break;
            trials.push_back(trial);
        }
        if (baseline_.error.empty()) trials.push_back(baseline_);
        return trials;
    }

    /// The budget left for trials, after reserving time to recompile and remeasure the top candidates and one more.
    double get_remaining_seconds() const {
        const std::vector<TrialResult> trials = get_top_candidates();
        const auto estimate_remeasurement_seconds = [](const TrialResult &trial) {
            return trial.wall_seconds +
                   remeasurement_round_count * std::max(interleaved_batch_seconds, 2e-6 * trial.microseconds);
        };
        double reserved_seconds =
            !trials.empty() && trials.size() <= top_k ? estimate_remeasurement_seconds(trials.front()) : 0;
        for (const TrialResult &trial : trials) reserved_seconds += estimate_remeasurement_seconds(trial);
        return options_.budget_seconds - (get_time_seconds() - start_seconds_) - reserved_seconds;
    }

    bool has_budget_left() const { return get_remaining_seconds() > get_typical_trial_seconds(); }

    /// Returns the index of the best trial, its microseconds and those of the last trial, as text for the parent
    /// process.
    std::string remeasure_and_format(const std::vector<TrialResult> &trials) const {
        std::vector<std::function<void()>> calls;
        calls.reserve(trials.size());
        for (const TrialResult &trial : trials) calls.push_back(make_timed_call(compile_plan(trial.plan)));
        const auto [best_index, microseconds] = remeasure_candidates(calls);
        return fmt::format("{} {} {}", best_index, microseconds[best_index], microseconds.back());
    }

    TuningResult remeasure_in_child(const std::vector<TrialResult> &trials) const {
        const double timeout_seconds = get_trial_timeout() * static_cast<double>(trials.size());
        std::istringstream reply(run_in_child([&] { return remeasure_and_format(trials); }, timeout_seconds));
        size_t best_index = 0;
        double microseconds = 0, baseline_microseconds = 0;
        reply >> best_index >> microseconds >> baseline_microseconds;
        return {trials.at(best_index).plan, microseconds,
                baseline_.error.empty() ? std::optional(baseline_microseconds) : std::nullopt};
    }

    std::optional<TuningResult> select_best_plan() const {
        std::vector<TrialResult> trials = get_top_candidates();
        if (trials.empty()) return std::nullopt;
        // A tie goes to the last trial. If the baseline failed, that must be the fastest one.
        if (!baseline_.error.empty()) std::ranges::reverse(trials);
        try {
            if (trials.size() > 1) return remeasure_in_child(trials);
        } catch (const std::runtime_error &error) {
            options_.on_trial(
                {.plan = trials.front().plan, .error = fmt::format("during remeasurement: {}", error.what())});
        }
        const TrialResult &fallback = trials.back();
        return TuningResult{fallback.plan, fallback.microseconds,
                            baseline_.error.empty() ? std::optional(fallback.microseconds) : std::nullopt};
    }

    const Problem &problem_;
    const TuningOptions &options_;
    double start_seconds_;
    Operands operands_;
    Reference reference_;
    TrialResult baseline_;
    std::vector<TrialResult> passed_;  // fastest first
    std::set<std::string> tried_;
};

}  // namespace

std::optional<TuningResult> tune_problem(const Problem &problem, const Plan &baseline, const TuningOptions &options) {
    return Tuner(problem, options).run(baseline);
}

}  // namespace convc
