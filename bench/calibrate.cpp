// Fits the cost model's constants to a microarchitecture. docs/plans.md describes the procedure.
//
//     calibrate measure NAME.json LAYERS.txt >> NAME.timings.txt    times a sample of good plans for each layer
//     calibrate fit NAME.json NAME.timings.txt                      rewrites the constants in NAME.json
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <ranges>

#include "codegen/compile.h"
#include "execution/runner.h"
#include "execution/timing.h"
#include "planner/cost/calibration_data.h"
#include "planner/cost/timings.h"
#include "planner/planner.h"
#include "spec/layer_file.h"
#include "spec/layer_text.h"
#include "support/error.h"
#include "support/files.h"
#include "support/hash.h"
#include "support/parallel.h"

namespace convc {
namespace {

/// The plans that the planner would choose from: the best of several variants, and short random walks from those.
std::vector<Plan> sample_plans(const Problem &problem) {
    constexpr size_t variant_count = 4, plan_count = 10;
    const std::vector<Candidate> best = find_best_of_each_variant(problem);
    const double max_microseconds = 1.5 * best.front().microseconds;
    std::vector<Plan> plans;
    for (const Candidate &candidate : best)
        if (plans.size() < variant_count && candidate.microseconds < max_microseconds) plans.push_back(candidate.plan);
    std::mt19937 engine(compute_hash(to_string(problem.layer)));
    const size_t seed_count = std::min<size_t>(plans.size(), 3);
    for (size_t walk = 0; walk < 3 * plan_count && plans.size() < plan_count; ++walk) {
        Plan plan = plans[walk % seed_count];
        for (size_t step_count = 1 + engine() % 4; step_count > 0; --step_count) {
            std::vector<Candidate> neighbors = find_neighbors(problem, plan);
            std::erase_if(neighbors,
                          [&](const Candidate &candidate) { return candidate.microseconds > max_microseconds; });
            if (!neighbors.empty()) plan = neighbors[engine() % neighbors.size()].plan;
        }
        if (!std::ranges::contains(plans, plan)) plans.push_back(plan);
    }
    return plans;
}

void measure_layers(const CalibrationFile &file, const std::string &path) {
    if (file.cpu != get_host_cpu().name)
        throw_input_error("the constants are for {}, but this machine is {}", file.cpu, get_host_cpu().name);
    warm_up_compiler();
    for (const NamedLayer &named : parse_layer_file(read_file(path), path)) {
        LayerTimings timings{{named.layer, get_isa_by_name(file.isa), get_host_cpu()}};
        const Problem &problem = timings.problem;
        timings.plans = sample_plans(problem);
        const Operands operands = make_benchmark_operands(named.layer);
        std::vector<std::function<void()>> calls(timings.plans.size()), jobs;
        jobs.reserve(calls.size());
        for (size_t index = 0; index < calls.size(); ++index)
            jobs.emplace_back([&, index] {
                calls[index] = make_timed_call({problem, jit_compile(problem, timings.plans[index]), operands});
            });
        run_in_parallel(jobs);
        timings.microseconds = measure_interleaved(calls, 9, 0.001);
        fmt::print("{}", format_layer_timings(timings));
        std::fflush(stdout);
    }
}

/// Means over the layers, of logarithms of ratios.
struct Score {
    double regret = 0;
    double smooth_regret = 0;           // weighted over the plans whose estimates are close to the lowest
    double residual = 0;                // the magnitude of an estimate's error, less the layer's bias
    double bias = 0, squared_bias = 0;  // of a layer's estimates, which follows the clock rate
};

Score compute_score(const std::vector<LayerTimings> &layers, const Calibration &calibration) {
    const double layer_weight = 1.0 / static_cast<double>(layers.size());
    Score score;
    for (const LayerTimings &timings : layers) {
        const std::vector<double> estimates = estimate_timed_plans(timings, calibration);
        const double min_estimate = std::ranges::min(estimates), min_time = std::ranges::min(timings.microseconds);
        const auto plan_count = static_cast<double>(estimates.size());
        double bias = 0, total_weight = 0, weighted_regret = 0;
        for (const auto [estimate, time] : std::views::zip(estimates, timings.microseconds)) {
            const double weight = std::pow(min_estimate / estimate, 30);
            bias += std::log(estimate / time) / plan_count;
            total_weight += weight;
            weighted_regret += weight * std::log(time / min_time);
        }
        for (const auto [estimate, time] : std::views::zip(estimates, timings.microseconds))
            score.residual += layer_weight * std::hypot(std::log(estimate / time) - bias, 0.02) / plan_count;
        score.regret += layer_weight * std::log(compute_regret(timings, estimates));
        score.smooth_regret += layer_weight * weighted_regret / total_weight;
        score.bias += layer_weight * bias;
        score.squared_bias += layer_weight * bias * bias;
    }
    return score;
}

/// Coordinate descent on the logarithms. L2 regularization keeps the constants that the data do not determine.
Calibration fit_constants(const std::vector<LayerTimings> &layers, const Calibration &initial) {
    const auto compute_loss = [&](const Calibration &calibration) {
        const Score score = compute_score(layers, calibration);
        double distance = 0;
        for (const auto [value, initial_value] : std::views::zip(calibration.values, initial.values))
            distance += std::pow(std::log(value / initial_value), 2);
        return score.residual + 0.1 * (score.squared_bias - score.bias * score.bias) + 0.5 * score.smooth_regret +
               2e-4 * distance;
    };
    Calibration best = initial;
    std::vector<double> steps(best.values.size(), 0.4);
    double min_loss = compute_loss(best);
    for (int sweep = 0; sweep < 40; ++sweep)
        for (size_t index = 0; index < steps.size(); ++index) {
            Calibration next = best;
            next.values[index] *= std::exp(steps[index]);
            const double loss = compute_loss(next);
            steps[index] *= loss < min_loss ? 1.3 : -0.8;
            if (loss < min_loss) std::tie(best, min_loss) = std::pair(next, loss);
        }
    return best;
}

/// A large regret shows that the model lacks an effect, or that a plan is compiled badly.
void print_mispredictions(const std::vector<LayerTimings> &layers, const Calibration &calibration) {
    for (const LayerTimings &timings : layers) {
        const std::vector<double> estimates = estimate_timed_plans(timings, calibration);
        if (compute_regret(timings, estimates) < 1.15) continue;
        fmt::print("{}\n", to_string(timings.problem.layer));
        for (const std::vector<double> *times : {&estimates, &timings.microseconds}) {
            const auto index = std::ranges::min_element(*times) - times->begin();
            fmt::print("{:10.1f} us, estimated {:8.1f}  {}\n", timings.microseconds[index], estimates[index],
                       to_string(timings.plans[index]));
        }
    }
}

void fit_file(const std::string &calibration_path, const std::string &timings_path) {
    CalibrationFile file = parse_calibration_file(read_file(calibration_path));
    const std::vector<LayerTimings> layers =
        parse_timings(read_file(timings_path), get_cpu_by_name(file.cpu), get_isa_by_name(file.isa));
    if (layers.empty()) throw_input_error("{} holds no timings", timings_path);
    const Calibration initial = std::exchange(file.calibration, fit_constants(layers, file.calibration));
    print_mispredictions(layers, file.calibration);
    for (const auto &[label, calibration] : {std::pair("before", initial), std::pair("after", file.calibration)}) {
        const Score score = compute_score(layers, calibration);
        fmt::print("{}: on {} layers the selected plan is {:.1f}% slower than the fastest, and the residual error is "
                   "{:.1f}%\n",
                   label, layers.size(), 100 * std::expm1(score.regret), 100 * score.residual);
    }
    write_file(calibration_path, format_calibration_file(file));
}

}  // namespace
}  // namespace convc

int main(int argc, char **argv) try {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    if (arguments.size() == 3 && arguments[0] == "fit")
        convc::fit_file(arguments[1], arguments[2]);
    else if (arguments.size() == 3 && arguments[0] == "measure")
        convc::measure_layers(convc::parse_calibration_file(convc::read_file(arguments[1])), arguments[2]);
    else
        convc::throw_input_error("usage: calibrate measure NAME.json LAYERS.txt | calibrate fit NAME.json TIMINGS.txt");
    return 0;
} catch (const std::exception &error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
}
