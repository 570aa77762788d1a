// The extension point for algorithms. The planner, the code generator, the tuner and the tests use only this interface,
// through the list in planner/algorithms.cpp.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/kernel.h"
#include "schedules/common/plan.h"
#include "schedules/common/problem.h"
#include "schedules/common/rejection.h"
#include "schedules/cost/calibration.h"

namespace convc {

struct BlockOrigin;
struct BlockPipeline;
struct ComputePipelines;

struct Estimate {
    double input_cycles, product_cycles, output_cycles, overhead_cycles;  // summed over threads
    double microseconds;
    double multiply_count;  // including the lanes that hold padding
};

/// A plan applied to a problem, which must outlive it. Only check_legality() and the enumerations accept an illegal
/// plan.
class Implementation {
public:
    Implementation() = default;
    Implementation(const Implementation &) = delete;
    Implementation &operator=(const Implementation &) = delete;
    virtual ~Implementation() = default;

    virtual Rejection check_legality() const = 0;
    /// False for a legal plan that the search takes only if there is no other.
    virtual bool is_recommended() const = 0;

    /// Plans of this variant from which a search starts. Some may be illegal.
    virtual std::vector<Plan> enumerate_seeds() const = 0;
    /// Plans that differ in one schedule parameter, and in those that depend on it. Some may be illegal.
    virtual std::vector<Plan> enumerate_neighbors() const = 0;

    virtual Estimate estimate_cost(const Calibration &calibration) const = 0;
    /// The multiplies that contribute to an output. A dynamic extent counts as a default size.
    virtual double count_multiplies() const = 0;
    /// Sentences for `convc explain`.
    virtual std::vector<std::string> describe_plan() const = 0;

    virtual Grid get_grid() const = 0;
    virtual int64_t get_packed_bytes() const = 0;
    /// The scheduled Halide pipelines of ComputeBlock and PackWeights.
    virtual ComputePipelines define_compute(const BlockOrigin &origin) const = 0;
    virtual BlockPipeline define_pack() const = 0;
};

/// A key of the plan's text whose value is `value_count` positive integers.
struct ParameterKey {
    std::string_view key;
    int value_count;
};

struct Algorithm {
    std::string_view name;
    /// The first token of the plan's text. If it differs from the name, the text also has `<name>=true`.
    std::string_view keyword;
    std::span<const ParameterKey> parameter_keys;

    /// The plans that the search offers, with default schedule parameters. check_variant() may reject some.
    std::vector<Plan> (*enumerate_variants)(const Problem &problem);
    /// Checks the parameters that do not depend on the processor or the schedule.
    Rejection (*check_variant)(const Layer &layer, const Plan &plan);
    /// The plan must pass check_variant().
    std::unique_ptr<Implementation> (*instantiate)(const Problem &problem, const Plan &plan);
};

}  // namespace convc
