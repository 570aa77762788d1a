// Selects a plan without measuring: a forced plan, else a tuning record, else the lowest estimated time.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "planner/records.h"
#include "planner/search.h"

namespace convc {

inline constexpr int max_threads = 1024;

struct PlanningOptions {
    std::string targets = "host";
    std::string cpu;  // empty selects the host CPU for the target `host`, and otherwise the ISA's generic CPU
    int threads = 1;
    bool cold_weights = false;
    std::vector<std::filesystem::path> record_files;
    bool require_record = false;
    std::string plan;  // a plan to force, or empty
};

enum class PlanSource { forced, record, estimate };
std::string_view to_string(PlanSource source);

struct SelectedPlan {
    PlannedKernel kernel;
    PlanSource source;
    std::optional<Record> record;
};

/// The candidate with the lowest estimate in each variant, in ascending order of estimate.
std::vector<Candidate> find_best_of_each_variant(const Problem &problem);

class Planner {
public:
    /// Throws an InputError if an option has an unknown value or contradicts another.
    Planner(const PlanningOptions &options, WarningHandler warn);

    const std::vector<Isa> &get_isas() const { return isas_; }
    /// Omits each ISA for which `layer` compiles to the same code as for the previous ISA.
    std::vector<Isa> get_distinct_isas(const Layer &layer) const;
    Problem make_problem(const Layer &layer, const Isa &isa) const;
    /// Throws CheckFailed if `require_record` is set and no record matches.
    SelectedPlan select_plan(const Layer &layer, const Isa &isa) const;

private:
    std::optional<SelectedPlan> find_recorded_plan(const Problem &problem) const;

    WarningHandler warn_;
    std::vector<Isa> isas_;
    bool targets_host_;
    std::optional<Cpu> cpu_;
    int thread_count_;
    bool cold_weights_;
    std::vector<Record> records_;
    bool require_record_;
    std::optional<Plan> forced_plan_;
};

}  // namespace convc
