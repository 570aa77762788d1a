#include "io/onnx_model.h"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "io/npy.h"
#include "support/error.h"
#include "support/generated_files.h"
#include "support/install_files.h"
#include "support/installation.h"
#include "support/process.h"
#include "support/text.h"

namespace convc {
namespace {

constexpr const char *layer_file_name = "layers.txt", *graph_file_name = "graph.json";
constexpr std::array array_kinds{"weights", "bias"};

std::string get_array_file_name(const std::string &layer_name, const std::string &kind) {
    return fmt::format("{}.{}.npy", layer_name, kind);
}

void run_importer(const ModelOptions &options, const std::filesystem::path &directory) {
    const std::string python = get_importer_python();
    std::vector<std::string> command{python,       "-B",      get_importer_script(), "--",
                                     options.file, directory, options.layout};
    command.append_range(options.input_shapes);
    try {
        run_program(command);
    } catch (const std::runtime_error &error) {
        if (!std::string_view(error.what()).contains("ModuleNotFoundError")) throw;
        throw_input_error(
            "reading ONNX needs the onnx package: run `{} -m pip install onnx`, or set CONVC_PYTHON to a Python "
            "that has it",
            python);
    }
}

/// The layer names in a graph.json. Empty if the importer did not write `text`.
std::vector<std::string> parse_graph_layer_names(const std::string &text) {
    const auto graph = nlohmann::json::parse(text, nullptr, false);
    if (!graph.is_array()) return {};
    std::vector<std::string> names;
    for (const auto &layer : graph) {
        const auto has_key = [&](const char *key) { return layer.contains(key); };
        if (!std::ranges::all_of(std::array{"name", "input", "residual", "output", "nodes"}, has_key)) return {};
        if (!layer["name"].is_string()) return {};
        const std::string &name = names.emplace_back(layer["name"].get<std::string>());
        if (name != replace_non_alphanumerics(name)) return {};  // it becomes part of a path
    }
    return names;
}

/// The files of an earlier import into `directory` that may be replaced by `new_names` or removed.
std::vector<std::string> find_previous_import(const std::filesystem::path &directory,
                                              const std::vector<std::string> &new_names) {
    std::vector<std::string> names;
    const bool has_layer_file = read_previous_output(directory / layer_file_name).starts_with("# input ");
    if (has_layer_file) names.emplace_back(layer_file_name);
    const auto layer_names = parse_graph_layer_names(read_previous_output(directory / graph_file_name));
    if (!layer_names.empty()) names.emplace_back(graph_file_name);
    for (const std::string &layer_name : layer_names) {
        for (const char *kind : array_kinds) {
            // If the user has renamed the layer file, its arrays are still in use and must not be removed.
            const std::string name = get_array_file_name(layer_name, kind);
            if (has_layer_file || std::ranges::contains(new_names, name)) names.push_back(name);
        }
    }
    return names;
}

}  // namespace

ImportedModel::ImportedModel(const ModelOptions &options) {
    run_importer(options, work_directory_.path());
    const auto result = nlohmann::json::parse(read_file(work_directory_.path() / "result.json"));
    if (result.contains("error"))
        throw_input_error("{}: {}", options.file.string(), result["error"].get<std::string>());
    report_ = result["report"];
    for (const auto &source : result["sources"].get<std::vector<std::vector<uint8_t>>>())
        source_files_.emplace_back(std::string(source.begin(), source.end()));
    layers_ = run_with_error_context(options.file.string(), [&] {
        return parse_layer_file(read_file(work_directory_.path() / layer_file_name, max_layer_file_bytes),
                                layer_file_name);
    });
}

std::string ImportedModel::read_array(const std::string &layer_name, const std::string &kind) const {
    const std::string npy = read_file(work_directory_.path() / get_array_file_name(layer_name, kind));
    return std::string(decode_npy(npy).elements.bytes());
}

void ImportedModel::save_files(const std::filesystem::path &directory) const {
    std::vector<std::string> names{graph_file_name};
    for (const NamedLayer &layer : layers_) {
        for (const char *kind : array_kinds) names.push_back(get_array_file_name(layer.name, kind));
    }
    names.emplace_back(layer_file_name);
    const std::vector<std::string> previous_names = find_previous_import(directory, names);
    for (const auto &list : {names, previous_names}) {
        for (const std::string &name : list) require_distinct_from_inputs("--output", directory / name, source_files_);
    }
    install_files_atomically(work_directory_.path(), names, directory, previous_names);
}

}  // namespace convc
