// Reading the layer arguments, and other helpers that several commands use.
#include <algorithm>

#include <fmt/format.h>

#include "cli/commands.h"
#include "spec/layer_text.h"
#include "support/error.h"
#include "support/files.h"

namespace convc {

std::string LayerArguments::get_layer_text() const { return fmt::format("{}", fmt::join(key_values, " ")); }

InputLayers LayerArguments::read_layers() const {
    if (!model.file.empty()) {
        auto imported = std::make_unique<const ImportedModel>(model);
        InputLayers input{imported->get_layers(), nullptr, imported->get_source_files()};
        input.model = std::move(imported);
        return input;
    }
    if (file.extension() == ".onnx") throw_input_error("{} is a model; pass it as --model", file.string());
    if (!file.empty()) return {parse_layer_file(read_file(file, max_layer_file_bytes), file.string()), nullptr, {file}};
    if (key_values.empty())
        throw_input_error(
            "give a layer, such as input=1x56x56x64 filters=64 kernel=3, or --layers FILE, or --model FILE.onnx");
    return {
        {{run_with_error_context("--name", [&] { return make_c_identifier(name); }), parse_layer(get_layer_text())}}};
}

Planner InputLayers::make_planner(PlanningOptions options) const {
    constexpr int64_t max_warm_weight_count = 3'000'000;
    int64_t weight_count = 0;
    for (const NamedLayer &layer : layers) weight_count += layer.layer.weight_count();
    options.cold_weights = options.cold_weights || (model && weight_count > max_warm_weight_count);
    return {options, print_warning};
}

std::vector<std::filesystem::path> InputLayers::get_input_files(const PlanningOptions &options) const {
    std::vector<std::filesystem::path> files = options.record_files;
    files.append_range(source_files);
    return files;
}

void print_warning(const std::string &message) { fmt::print(stderr, "convc: warning: {}\n", message); }

SelectedPlan select_layer_plan(const Planner &planner, const NamedLayer &layer, const Isa &isa) {
    try {
        return run_with_error_context(layer.name, [&] { return planner.select_plan(layer.layer, isa); });
    } catch (const CheckFailed &failure) {
        throw CheckFailed(fmt::format("{}: {}", layer.name, failure.what()));
    }
}

size_t get_name_column_width(const std::vector<NamedLayer> &layers) {
    size_t width = std::string_view("layer").size();
    for (const NamedLayer &layer : layers) width = std::max(width, layer.name.size());
    return width;
}

}  // namespace convc
