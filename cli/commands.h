// The subcommands, without their argument parsing, which is in main.cpp. Each prints its results on stdout, and throws
// an InputError for invalid input or CheckFailed for a failed check.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "emit/emitter.h"
#include "io/onnx_model.h"
#include "io/operand_files.h"
#include "planner/planner.h"
#include "spec/layer_file.h"

namespace convc {

struct InputLayers {
    std::vector<NamedLayer> layers;
    std::unique_ptr<const ImportedModel> model;  // null unless the layers come from --model
    std::vector<std::filesystem::path> source_files;

    /// Also enables cold weights for a model whose weights exceed the cache.
    Planner make_planner(PlanningOptions options) const;
    /// `source_files` and the record files of `options`.
    std::vector<std::filesystem::path> get_input_files(const PlanningOptions &options) const;
};

/// The key=value pairs of one layer, a layer file, or a model.
struct LayerArguments {
    std::vector<std::string> key_values;
    std::string name = "conv";
    std::filesystem::path file;
    ModelOptions model;

    std::string get_layer_text() const;
    InputLayers read_layers() const;
};

struct GenerateArguments {
    LayerArguments layers;
    PlanningOptions planning;
    LibraryOptions library;
    std::optional<std::string> prefix;
    std::filesystem::path depfile;
    bool no_cache = false;
};
void generate_command(const GenerateArguments &arguments);

struct RunArguments {
    LayerArguments layer;
    PlanningOptions planning;
    OperandPaths operands;
    std::filesystem::path output;
    bool check = false, normalize = false;
};
void run_command(const RunArguments &arguments);

struct VerifyArguments {
    LayerArguments layers;
    PlanningOptions planning;
    bool all_plans = false;
};
void verify_command(const VerifyArguments &arguments);

struct TuneArguments {
    LayerArguments layers;
    PlanningOptions planning;
    std::filesystem::path record_file;
    double budget_seconds = 30;
};
void tune_command(const TuneArguments &arguments);

struct BoardArguments {
    LayerArguments layers;
    PlanningOptions planning;
    std::filesystem::path directory;
    size_t plan_count = 4;
    std::vector<std::string> compiler;
};
void board_command(const BoardArguments &arguments);

struct BenchArguments {
    LayerArguments layers;
    PlanningOptions planning;
    bool json = false;
};
void bench_command(const BenchArguments &arguments);

struct ExplainArguments {
    LayerArguments layer;
    PlanningOptions planning;
    bool plans = false, loops = false, assembly = false;
};
void explain_command(const ExplainArguments &arguments);

struct ImportArguments {
    ModelOptions model;
    std::filesystem::path directory;
};
void import_command(const ImportArguments &arguments);

void targets_command();

// Helpers that several commands use.

void print_warning(const std::string &message);

/// Planner::select_plan, with the layer's name in front of any error message.
SelectedPlan select_layer_plan(const Planner &planner, const NamedLayer &layer, const Isa &isa);

/// The width of a table column of layer names, including its heading.
size_t get_name_column_width(const std::vector<NamedLayer> &layers);

}  // namespace convc
