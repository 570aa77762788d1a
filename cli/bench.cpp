// `convc bench`: checks and times the selected plan of each layer, on random data.
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "execution/fallback_count.h"
#include "execution/runner.h"
#include "planner/search.h"
#include "spec/check.h"
#include "spec/layer_text.h"
#include "support/error.h"
#include "target/targets.h"

namespace convc {
namespace {

struct Measurement {
    double microseconds, gigaflops, error;
    FallbackCount fallbacks;
};

/// The rate counts the operations of direct convolution, however many the plan saves.
Measurement measure_layer(const NamedLayer &layer, const PlannedKernel &kernel) {
    const Operands operands = make_benchmark_operands(layer.layer);
    const std::shared_ptr<const Kernel> code = jit_compile(kernel.problem, kernel.plan);
    BoundKernel bound(kernel.problem, code, operands);
    const Comparison comparison = compare(compute_sampled_reference(operands), bound.run());
    if (!comparison.passed())
        throw CheckFailed(fmt::format("{}: wrong result: {}", layer.name, comparison.first_mismatch));
    const double microseconds = bound.measure_microseconds();
    const Extents tensor = operands.layer.extents(layer.layer.transposed ? Tensor::input : Tensor::output);
    const double operations =
        2.0 * tensor.batch * tensor.height * tensor.width * static_cast<double>(layer.layer.weight_count());
    return {microseconds, operations / microseconds / 1e3, comparison.relative_error,
            count_fallback_blocks(kernel.problem, *code, operands)};
}

}  // namespace

void bench_command(const BenchArguments &arguments) {
    const InputLayers input = arguments.layers.read_layers();
    const std::vector<NamedLayer> &layers = input.layers;
    const Planner planner = input.make_planner(arguments.planning);
    const Isa &isa = select_runnable_isa(planner.get_isas());
    require_timeable(isa);
    std::vector<SelectedPlan> selected_plans;
    selected_plans.reserve(layers.size());
    for (const NamedLayer &layer : layers) selected_plans.push_back(select_layer_plan(planner, layer, isa));

    const size_t width = get_name_column_width(layers);
    if (!arguments.json)
        fmt::print("{:{}}  {:>12}  {:>8}  {:>9}  {:8}  plan on {}\n", "layer", width, "microseconds", "GFLOP/s",
                   "fallbacks", "from", isa.name);
    nlohmann::ordered_json rows = nlohmann::ordered_json::array();
    for (size_t index = 0; index < layers.size(); ++index) {
        const NamedLayer &layer = layers[index];
        const auto &[problem, plan] = selected_plans[index].kernel;
        const std::string_view source = to_string(selected_plans[index].source);
        const Measurement measurement = measure_layer(layer, selected_plans[index].kernel);
        if (!arguments.json) {
            fmt::print("{:{}}  {:12.2f}  {:8.1f}  {:9}  {:8}  {}\n", layer.name, width, measurement.microseconds,
                       measurement.gigaflops, measurement.fallbacks.fallback_block_count, source, to_string(plan));
        }
        rows.push_back({{"name", layer.name},
                        {"layer", to_string(layer.layer)},
                        {"target", isa.name},
                        {"cpu", problem.cpu.name},
                        {"threads", problem.threads},
                        {"plan", to_string(plan)},
                        {"source", source},
                        {"microseconds", measurement.microseconds},
                        {"estimated_microseconds", make_plan_report(problem, plan).microseconds},
                        {"gigaflops", measurement.gigaflops},
                        {"error", measurement.error},
                        {"blocks", measurement.fallbacks.block_count},
                        {"fallback_blocks", measurement.fallbacks.fallback_block_count}});
    }
    if (arguments.json) fmt::print("{}\n", rows.dump(2));
}

}  // namespace convc
