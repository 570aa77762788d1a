// `convc generate`: plans each layer for each instruction set, and writes the library.
#include <cctype>
#include <map>

#include "cli/commands.h"
#include "cli/depfile.h"
#include "spec/layer_text.h"
#include "support/cache.h"
#include "support/error.h"
#include "support/files.h"
#include "support/generated_files.h"
#include "support/text.h"
#include "target/targets.h"

namespace convc {
namespace {

/// Different models use the same node names, so by default their symbols start with the library's name.
std::string make_model_prefix(const std::string &library_name) {
    const bool starts_with_letter = std::isalpha(static_cast<unsigned char>(library_name[0])) != 0;
    return (starts_with_letter ? "" : "model_") + replace_non_alphanumerics(library_name) + "_";
}

LibraryOptions resolve_library_options(const GenerateArguments &arguments, const InputLayers &input) {
    LibraryOptions options = arguments.library;
    if (options.name.empty())
        options.name = input.source_files.empty() ? input.layers.front().name : input.source_files[0].stem().string();
    options.prefix = arguments.prefix.value_or(input.model ? make_model_prefix(options.name) : "");
    if (!arguments.no_cache) options.cache = get_default_cache_directory();
    return options;
}

void require_safe_outputs(const LibraryOptions &options, const std::filesystem::path &depfile,
                          std::span<const std::filesystem::path> input_files) {
    for (const std::string &name : get_library_file_names(options.name)) {
        const std::filesystem::path output = options.directory / name;
        require_distinct_from_inputs("--output", output, input_files);
        if (!depfile.empty() && is_same_file(depfile, output))
            throw_input_error("--depfile: {} is a file of the library; choose another path", depfile.string());
    }
    if (depfile.empty()) return;
    require_distinct_from_inputs("--depfile", depfile, input_files);
    require_replaceable_depfile(depfile);
}

}  // namespace

void generate_command(const GenerateArguments &arguments) {
    const InputLayers input = arguments.layers.read_layers();
    const LibraryOptions options = resolve_library_options(arguments, input);
    std::vector<std::string> names;
    names.reserve(input.layers.size());
    for (const NamedLayer &layer : input.layers) names.push_back(layer.name);
    require_usable_names(names, options);
    const Planner planner = input.make_planner(arguments.planning);
    require_single_arch(planner.get_isas());

    const std::vector<std::filesystem::path> input_files = input.get_input_files(arguments.planning);
    require_safe_outputs(options, arguments.depfile, input_files);
    const std::string dependency_rule =
        arguments.depfile.empty() ? "" : format_depfile(options.directory / ("lib" + options.name + ".a"), input_files);

    const size_t name_width = get_name_column_width(input.layers);
    std::vector<LibraryLayer> library_layers;
    // Networks repeat layers, so plans are memoised by layer text and ISA.
    std::map<std::pair<std::string, std::string_view>, SelectedPlan> selected_plans;
    std::string summary = input.model ? input.model->get_report() : "";
    for (const NamedLayer &layer : input.layers) {
        LibraryLayer &library_layer = library_layers.emplace_back(layer.name);
        if (input.model) {
            library_layer.weights = input.model->read_array(layer.name, "weights");
            library_layer.bias = input.model->read_array(layer.name, "bias");
        }
        for (const Isa &isa : planner.get_distinct_isas(layer.layer)) {
            const std::pair key(to_string(layer.layer), isa.name);
            if (!selected_plans.contains(key)) selected_plans.emplace(key, select_layer_plan(planner, layer, isa));
            const SelectedPlan &selected = selected_plans.at(key);
            library_layer.kernels.push_back(selected.kernel);
            summary += fmt::format("{:{}}  {:18}  {:8}  {}\n", layer.name, name_width, isa.name,
                                   to_string(selected.source), to_string(selected.kernel.plan));
        }
    }
    for (const std::filesystem::path &file : emit_library(library_layers, options))
        summary += fmt::format("wrote {}\n", file.string());
    if (!arguments.depfile.empty()) write_file(arguments.depfile, dependency_rule);
    fmt::print("{}", summary);
}

}  // namespace convc
