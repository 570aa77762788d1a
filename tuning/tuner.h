// The autotuner: finds the fastest plan for a problem by measurement.
//
// It measures the best-estimated plan of each variant, and then hill-climbs from the fastest plans. Each trial runs in
// a child process, and its output is checked against the reference before it is timed. Finally the top candidates and
// the baseline are remeasured with interleaved timing, and the baseline is kept unless another is significantly faster.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "codegen/compile.h"

namespace convc {

/// Candidates whose estimated time exceeds pruning_cost_ratio times the minimum estimate are not measured.
inline constexpr double pruning_cost_ratio = 3;

/// The outcome of compiling, checking and timing one plan.
struct TrialResult {
    Plan plan;
    double microseconds = 0;  // per call
    std::string error;        // empty if the plan passed
    double wall_seconds = 0;  // of the whole trial
};

struct TuningOptions {
    double budget_seconds = 30;
    /// The trial timeout is the greater of this and a multiple of the wall time of the fastest plan's trial.
    double min_trial_timeout_seconds = 10;
    /// Plans to measure right after the baseline, such as the result of an earlier run.
    std::vector<Plan> seed_plans;
    std::function<std::shared_ptr<const Kernel>(const Problem &, const Plan &)> compile = jit_compile;
    std::function<void(const TrialResult &)> on_trial = [](const TrialResult &) {};
};

struct TuningResult {
    Plan plan;
    double microseconds;
    std::optional<double> baseline_microseconds;  // empty if the baseline failed
};

/// `baseline` is measured even if that exceeds the budget. Returns std::nullopt if no plan passed.
std::optional<TuningResult> tune_problem(const Problem &problem, const Plan &baseline, const TuningOptions &options);

}  // namespace convc
