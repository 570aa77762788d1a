// `convc board`: selects candidate plans for each layer, and builds the on-device tuner.
#include <algorithm>

#include <fmt/core.h>

#include "cli/commands.h"
#include "support/cache.h"
#include "support/files.h"
#include "target/targets.h"
#include "tuning/device_program.h"

namespace convc {

void board_command(const BoardArguments &arguments) {
    const InputLayers input = arguments.layers.read_layers();
    const Planner planner = input.make_planner(arguments.planning);
    require_single_arch(planner.get_isas());
    const LibraryOptions options{.directory = arguments.directory,
                                 .name = "convc-board",
                                 .compiler = arguments.compiler,
                                 .cache = get_default_cache_directory()};
    require_distinct_from_inputs("--output", options.directory / options.name,
                                 input.get_input_files(arguments.planning));

    std::vector<Layer> distinct_layers;
    std::vector<PlannedTuningTask> tasks;
    size_t kernel_count = 0;
    for (const NamedLayer &layer : input.layers) {
        // Layers with the same canonical form share a record.
        if (std::ranges::contains(distinct_layers, canonicalize_layer(layer.layer))) continue;
        distinct_layers.push_back(canonicalize_layer(layer.layer));
        for (const Isa &isa : planner.get_distinct_isas(layer.layer)) {
            const PlannedKernel baseline = select_layer_plan(planner, layer, isa).kernel;
            tasks.push_back({layer.name, select_device_candidates(baseline, arguments.plan_count)});
            kernel_count += tasks.back().kernels.size();
        }
    }
    fmt::print("wrote {}, with {} kernels for {} layers\n", emit_device_program(tasks, options).string(), kernel_count,
               distinct_layers.size());
}

}  // namespace convc
