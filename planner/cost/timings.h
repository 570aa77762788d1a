// The measurements that the cost model is fitted to, and how well a calibration predicts them.
//
// A timings file has a line `layer <text>` for each layer, followed by a line `<microseconds> <plan>` for each plan.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schedules/common/algorithm.h"

namespace convc {

struct LayerTimings {
    Problem problem;
    std::vector<Plan> plans;
    std::vector<double> microseconds;
};

std::string format_layer_timings(const LayerTimings &timings);
/// Throws an InputError for a plan that is no longer legal.
std::vector<LayerTimings> parse_timings(std::string_view text, const Cpu &cpu, const Isa &isa);

/// The estimated microseconds of each plan.
std::vector<double> estimate_timed_plans(const LayerTimings &timings, const Calibration &calibration);
/// The measured time of the plan with the lowest estimate, over the lowest measured time.
double compute_regret(const LayerTimings &timings, const std::vector<double> &estimates);

}  // namespace convc
