// The tuner under fault injection. Every plan maps to one real kernel, compiled once, with a wrapper that adds a delay,
// a crash, a hang or a wrong value.
#include <chrono>
#include <csignal>
#include <map>
#include <thread>

#include <gmock/gmock.h>
#include <unistd.h>

#include "planner/planner.h"
#include "spec/layer_text.h"
#include "target/targets.h"
#include "tuning/tuner.h"

namespace convc {
namespace {

using testing::HasSubstr;

enum class Behaviour { slow, fast, crash, hang, wrong_value };

std::shared_ptr<const Kernel> real_kernel;

template <Behaviour behaviour>
int compute(const void *input, const void *residual, const void *packed, void *output, void *workspace,
            const int64_t *sizes, int image, int row, int column, int slice) {
    if constexpr (behaviour == Behaviour::slow) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    if constexpr (behaviour == Behaviour::crash) std::raise(SIGSEGV);
    if constexpr (behaviour == Behaviour::hang) {
        while (true) pause();
    }
    const int status =
        real_kernel->compute(input, residual, packed, output, workspace, sizes, image, row, column, slice);
    if constexpr (behaviour == Behaviour::wrong_value) *static_cast<float *>(output) += 0.01F;
    return status;
}

class Tuner : public testing::Test {
protected:
    void SetUp() override {
        ASSERT_GE(plans.size(), 5U);
        real_kernel = jit_compile(problem, get_plan(0));
        options.compile = [this](const Problem &, const Plan &requested) {
            auto kernel = std::make_shared<Kernel>(*real_kernel);
            const auto injected = behaviours.find(to_string(requested));
            kernel->compute = injected == behaviours.end() ? compute<Behaviour::slow> : injected->second;
            return kernel;
        };
        options.on_trial = [this](const TrialResult &trial) { errors[to_string(trial.plan)] = trial.error; };
    }

    const Plan &get_plan(int rank) const { return plans[rank].plan; }

    TuningResult tune_from_first_plan() const {
        if (const std::optional<TuningResult> result = tune_problem(problem, get_plan(0), options)) return *result;
        throw std::runtime_error("no plan passed");
    }

    /// Replaces the code of the plan at `rank`, and makes it a seed so that it is measured early.
    void inject_fault(int rank, ComputeBlock code) {
        behaviours[to_string(get_plan(rank))] = code;
        options.seed_plans.push_back(get_plan(rank));
    }

    Problem problem{parse_layer("input=1x8x8x16 filters=16 kernel=3"), get_host_isa(), get_host_cpu()};
    std::vector<Candidate> plans = find_candidates(problem);
    TuningOptions options{.budget_seconds = 9, .min_trial_timeout_seconds = 1};
    std::map<std::string, ComputeBlock> behaviours;
    std::map<std::string, std::string> errors;
};

TEST_F(Tuner, DropsCandidatesThatCrashHangOrMismatch) {
    inject_fault(1, compute<Behaviour::crash>);
    inject_fault(2, compute<Behaviour::hang>);
    inject_fault(3, compute<Behaviour::wrong_value>);
    inject_fault(4, compute<Behaviour::fast>);
    const TuningResult result = tune_from_first_plan();
    EXPECT_EQ(result.plan, get_plan(4));
    EXPECT_THAT(errors[to_string(get_plan(1))], HasSubstr("Segmentation fault"));
    EXPECT_THAT(errors[to_string(get_plan(2))], HasSubstr("timed out after"));
    EXPECT_THAT(errors[to_string(get_plan(3))], HasSubstr("wrong result: image 0, row 0, column 0, filter 0"));
}

TEST_F(Tuner, KeepsBaselineWhenRemeasurementShowsNoSpeedup) {
    inject_fault(1, compute<Behaviour::fast>);
    options.budget_seconds = 4;
    // Simulates a noisy measurement: after its trial, plan 1 becomes slow and the baseline becomes fast.
    options.on_trial = [this](const TrialResult &trial) {
        errors[to_string(trial.plan)] = trial.error;
        if (trial.plan == get_plan(1)) behaviours = {{to_string(get_plan(0)), compute<Behaviour::fast>}};
    };
    const TuningResult result = tune_from_first_plan();
    ASSERT_TRUE(errors.contains(to_string(get_plan(1))));
    EXPECT_EQ(result.plan, get_plan(0));
}

TEST_F(Tuner, MeasuresTheBaselineRegardlessOfBudget) {
    options.budget_seconds = 1e-6;
    const TuningResult result = tune_from_first_plan();
    EXPECT_EQ(result.baseline_microseconds, result.microseconds);
    EXPECT_EQ(errors.size(), 1U);

    inject_fault(0, compute<Behaviour::wrong_value>);
    EXPECT_FALSE(tune_problem(problem, get_plan(0), options));
}

}  // namespace
}  // namespace convc
