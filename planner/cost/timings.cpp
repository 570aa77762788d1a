#include "planner/cost/timings.h"

#include <algorithm>
#include <ranges>

#include "planner/algorithms.h"
#include "planner/search.h"
#include "spec/layer_text.h"
#include "support/key_values.h"

namespace convc {

std::string format_layer_timings(const LayerTimings &timings) {
    std::string text = fmt::format("layer {}\n", to_string(timings.problem.layer));
    for (const auto [microseconds, plan] : std::views::zip(timings.microseconds, timings.plans))
        text += fmt::format("{:.5g} {}\n", microseconds, to_string(plan));
    return text;
}

std::vector<LayerTimings> parse_timings(std::string_view text, const Cpu &cpu, const Isa &isa) {
    std::vector<LayerTimings> layers;
    for (const std::string_view line : split_lines(text)) {
        const std::string_view first = line.substr(0, line.find(' ')), rest = line.substr(first.size());
        if (first == "layer") {
            layers.push_back({{parse_layer(rest), isa, cpu}});
            continue;
        }
        if (layers.empty()) throw_input_error("{} precedes the first layer", quote_for_message(line));
        LayerTimings &timings = layers.back();
        timings.microseconds.push_back(read_float(first));
        require_legal(timings.problem, timings.plans.emplace_back(parse_plan(rest)));
    }
    return layers;
}

std::vector<double> estimate_timed_plans(const LayerTimings &timings, const Calibration &calibration) {
    const auto estimate = [&](const Plan &plan) {
        return get_algorithm_by_name(plan.algorithm)
            .instantiate(timings.problem, plan)
            ->estimate_cost(calibration)
            .microseconds;
    };
    return timings.plans | std::views::transform(estimate) | std::ranges::to<std::vector>();
}

double compute_regret(const LayerTimings &timings, const std::vector<double> &estimates) {
    return timings.microseconds[std::ranges::min_element(estimates) - estimates.begin()] /
           std::ranges::min(timings.microseconds);
}

}  // namespace convc
