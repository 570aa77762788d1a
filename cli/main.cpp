// Command-line parsing, help text and exit statuses. This is the only file that includes CLI11, which is slow to
// compile.
#include <cstdio>
#include <map>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "cli/commands.h"
#include "support/cleanup.h"
#include "support/error.h"
#include "support/installation.h"

namespace convc {
namespace {

enum ExitStatus { success = 0, check_failed = 1, invalid_input = 2, internal_error = 3 };

constexpr const char *layer_help =
    R"(A LAYER is a list of key=value pairs, as one argument or several. Defaults come first:
  input=1x56x56x64 (? for a run-time batch, height or width)  filters=64  kernel=3|3x5
  stride=1|2x1  dilation=1|2x1  groups=1  padding=valid|same|same_lower|1|1x2|top,bottom,left,right
  border=zero|reflect|symmetric|replicate|circular  layout=nhwc|nchw  weights=hwio|oihw|ohwi
  bias=false|true  residual=false|true|after  transposed=false|true  output_padding=0
  activation=none|relu|relu6|leaky_relu:0.1|clamp:0:255|sigmoid|tanh|silu|hardswish|gelu
  input_type, output_type=f32|u8|i8|u16|i16|f16|bf16 (output also i32)  weight_type=f32|bf16|i8
  input_zero_point, output_zero_point=0  input_pitch, residual_pitch, output_pitch=128|?x3  accuracy=standard|direct)";

/// Adds a subcommand that calls `action`, and returns it with the structure that its options are parsed into.
template <typename Arguments>
std::pair<CLI::App &, Arguments &> add_command(CLI::App &app, const char *name, const char *summary,
                                               const char *example, void (*action)(const Arguments &)) {
    auto arguments = std::make_shared<Arguments>();
    CLI::App &command = *app.add_subcommand(name, summary);
    command.footer(fmt::format("{}\n\nExample:\n  convc {} {}", layer_help, name, example));
    command.callback([arguments, action] { action(*arguments); });
    return {command, *arguments};
}

CLI::Option *add_path_option(CLI::App &command, const char *name, std::filesystem::path &path, const char *help,
                             const char *kind = "FILE") {
    const auto store = [&path, name](const std::string &text) {
        if (text.empty()) throw_input_error("{} is empty", name);
        path = text;
    };
    return command.add_option_function<std::string>(name, store, help)->type_name(kind);
}

CLI::Option *add_layer_option(CLI::App &command, LayerArguments &layer) {
    return command.add_option("LAYER", layer.key_values, "The layer's key=value pairs")->type_name("");
}

void add_model_options(CLI::App &command, ModelOptions &model, CLI::Option *file) {
    command.add_option("--input-shape", model.input_shapes, "The model's input, as 1x3x224x224 or NAME=1x3x224x224")
        ->allow_extra_args(false)
        ->type_name("SHAPE")
        ->needs(file);
    command.add_option("--layout", model.layout, "The layout of the model's layers (default nhwc)")
        ->transform(CLI::IsMember({"nhwc", "nchw"}, CLI::ignore_case))
        ->type_name("LAYOUT")
        ->needs(file);
}

void add_layer_options(CLI::App &command, LayerArguments &layers) {
    CLI::Option *key_values = add_layer_option(command, layers);
    CLI::Option *name = command.add_option("--name", layers.name, "The layer's name (default conv)")->type_name("NAME");
    CLI::Option *file =
        add_path_option(command, "--layers", layers.file, "A file with a name and a layer on each line");
    CLI::Option *model = add_path_option(command, "--model", layers.model.file, "An ONNX model, for its convolutions");
    model->excludes(key_values, name, file->excludes(key_values, name));
    add_model_options(command, layers.model, model);
}

void add_target_options(CLI::App &command, PlanningOptions &planning) {
    command
        .add_option("--target", planning.targets,
                    "Instruction sets or an architecture from `convc targets` (default host)")
        ->type_name("T[,T...]");
    command.add_option("--threads", planning.threads, "Threads to plan for (default 1)")
        ->check(CLI::Range(1, max_threads).description(""))
        ->type_name("N");
    command.add_flag("--cold-weights", planning.cold_weights,
                     "Plan and time with the weights evicted from cache between calls");
}

void add_planning_options(CLI::App &command, PlanningOptions &planning) {
    add_target_options(command, planning);
    command.add_option("--cpu", planning.cpu, "The CPU model to plan for, from `convc targets`")->type_name("CPU");
    const auto store = [&planning](const std::vector<std::string> &files) {
        planning.record_files.assign(files.begin(), files.end());
    };
    command.add_option_function<std::vector<std::string>>("--db", store, "Tuning records; may be repeated")
        ->allow_extra_args(false)
        ->type_name("FILE");
    CLI::Option *required = command.add_flag("--require-db", planning.require_record, "Fail if a layer has no record");
    command.add_option("--plan", planning.plan, "Force a line of `convc explain --plans`")
        ->type_name("PLAN")
        ->excludes(required);
}

void add_compiler_option(CLI::App &command, std::vector<std::string> &compiler) {
    command.add_option("--compiler", compiler, "The C++ compiler for the target; repeat it to add flags")
        ->allow_extra_args(false)
        ->type_name("ARG");
}

void add_generate(CLI::App &app) {
    const auto [command, arguments] =
        add_command(app, "generate", "Write a C header and a static library",
                    "input=1x56x56x64 filters=64 kernel=3 padding=same --target x86-64 -o out", generate_command);
    const std::map<std::string, OperatingSystem> systems{{"linux", OperatingSystem::gnu_linux},
                                                         {"android", OperatingSystem::android},
                                                         {"macos", OperatingSystem::macos},
                                                         {"windows", OperatingSystem::windows}};
    LibraryOptions &library = arguments.library;
    add_layer_options(command, arguments.layers);
    add_path_option(command, "-o,--output", library.directory, "The output directory", "DIR")->required();
    command
        .add_option("--library", library.name, "Write NAME.h and libNAME.a (default: the layer's or the file's name)")
        ->type_name("NAME");
    command.add_option("--prefix", arguments.prefix, "Start every C name with this (with --model, NAME_)")
        ->type_name("P");
    command.add_flag("--shared", library.shared, "Also write libNAME.so");
    const auto store = [&library, systems](const std::string &name) { library.system = systems.at(name); };
    command.add_option_function<std::string>("--os", store, "The system to link on (default linux)")
        ->transform(CLI::IsMember(systems, CLI::ignore_case))
        ->type_name("OS");
    add_compiler_option(command, library.compiler);
    command.add_option("--archiver", library.archiver, "The program to use as ar")->type_name("PROGRAM");
    add_path_option(command, "--depfile", arguments.depfile,
                    "Write the files that were read, as a rule for Make or Ninja");
    command.add_flag("--no-cache", arguments.no_cache, "Bypass the cache of compiled objects");
    add_planning_options(command, arguments.planning);
}

void add_run(CLI::App &app) {
    const auto [command, arguments] = add_command(
        app, "run", "Convolve .npy, PNG or JPEG files; omitted keys are inferred from their shapes",
        "padding=same border=reflect --input photo.jpg --weights blur.npy --output blurred.png", run_command);
    OperandPaths &paths = arguments.operands;
    add_layer_option(command, arguments.layer);
    add_path_option(command, "--input", paths.input, "A .npy, PNG or JPEG file")->required();
    add_path_option(command, "--weights", paths.weights,
                    "A .npy file: 4-D, 3-D (one filter) or 2-D (applied to each channel)")
        ->required();
    add_path_option(command, "--bias", paths.bias, "A .npy file with one value for each filter");
    add_path_option(command, "--residual", paths.residual, "A file in the output's shape, to add");
    add_path_option(command, "--scale", paths.scale,
                    "With weight_type=i8, a .npy file with one factor for each filter");
    add_path_option(command, "-o,--output", arguments.output, "A .npy, .png or .jpg file to write")->required();
    command.add_flag("--check", arguments.check, "Compare with the reference, and print the worst error and its bound");
    command.add_flag("--normalize", arguments.normalize, "Rescale an output image to its full range");
    add_planning_options(command, arguments.planning);
}

void add_verify(CLI::App &app) {
    const auto [command, arguments] = add_command(app, "verify", "Check kernels against the reference on random data",
                                                  "--layers layers.txt --target arm64", verify_command);
    add_layer_options(command, arguments.layers);
    command.add_flag("--all-plans", arguments.all_plans, "Check every algorithm and variant that accepts the layer");
    add_planning_options(command, arguments.planning);
}

void add_tune(CLI::App &app) {
    const auto [command, arguments] =
        add_command(app, "tune", "Find the fastest plans on this machine, and record them",
                    "--layers layers.txt --db tuning.jsonl", tune_command);
    add_layer_options(command, arguments.layers);
    add_path_option(command, "--db", arguments.record_file, "The record file to append to")->required();
    command.add_option("--budget", arguments.budget_seconds, "Wall time for each layer (default 30)")
        ->type_name("SECONDS");
    add_target_options(command, arguments.planning);
}

void add_board(CLI::App &app) {
    const auto [command, arguments] =
        add_command(app, "board", "Build a static program that checks and tunes the layers on another machine",
                    "--layers layers.txt --target arm64 --cpu cortex-a76 -o out", board_command);
    add_layer_options(command, arguments.layers);
    add_path_option(command, "-o,--output", arguments.directory, "The directory to write convc-board to", "DIR")
        ->required();
    command.add_option("--plans", arguments.plan_count, "Plans to try for each layer and instruction set (default 4)")
        ->check(CLI::Range(1, 64).description(""))
        ->type_name("N");
    add_compiler_option(command, arguments.compiler);
    add_planning_options(command, arguments.planning);
}

void add_bench(CLI::App &app) {
    const auto [command, arguments] = add_command(app, "bench", "Time kernels on this machine",
                                                  "--layers layers.txt --db tuning.jsonl", bench_command);
    add_layer_options(command, arguments.layers);
    command.add_flag("--json", arguments.json, "Print a JSON list with one object per layer");
    add_planning_options(command, arguments.planning);
}

void add_explain(CLI::App &app) {
    const auto [command, arguments] =
        add_command(app, "explain", "Show a layer's shapes, its plan and why that was chosen",
                    "input=1x56x56x64 filters=64 kernel=3 padding=same", explain_command);
    add_layer_option(command, arguments.layer)->required();
    CLI::Option *loops = command.add_flag("--loops", arguments.loops, "Also print Halide's loop nest");
    CLI::Option *assembly = command.add_flag("--assembly", arguments.assembly, "Also print the assembly");
    command.add_flag("--plans", arguments.plans, "Only list the plans, best estimate first")->excludes(loops, assembly);
    add_planning_options(command, arguments.planning);
}

void add_import(CLI::App &app) {
    const auto [command, arguments] =
        add_command(app, "import", "Write an ONNX model's convolutions as layers and arrays",
                    "model.onnx -o layers --input-shape 1x3x224x224", import_command);
    CLI::Option *file = add_path_option(command, "MODEL", arguments.model.file, "An ONNX file", "")->required();
    add_path_option(command, "-o,--output", arguments.directory, "The output directory", "DIR")->required();
    add_model_options(command, arguments.model, file);
}

void print_cmake_directory() { throw CLI::CallForVersion(get_cmake_package_directory().string(), success); }

int report_failure(ExitStatus status, std::string_view message) {
    terminate_if_signalled();
    fmt::print(stderr, "convc: {}\n", message);
    return status;
}

int run_command_line(int argc, char **argv) {
    CLI::App app("Compiles 2-D convolutions into fast, checked C libraries for x86-64 and ARM64.", "convc");
    app.set_version_flag("--version", "convc " CONVC_VERSION);
    app.add_flag_callback("--cmake-dir", print_cmake_directory, "Print the directory of the CMake package and exit");
    app.require_subcommand(0, 1);
    for (const auto add : {add_generate, add_run, add_verify, add_tune, add_board, add_bench, add_explain, add_import})
        add(app);
    app.add_subcommand("targets", "List the targets and the CPU models")->callback(targets_command);
    app.footer("`convc SUBCOMMAND --help` lists its options. Exit status: 0 success, 1 a check failed,\n2 invalid "
               "input, 3 an internal error.");
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success &request) {
        return app.exit(request);
    } catch (const CLI::ParseError &error) {
        return report_failure(invalid_input, fmt::format("{}; see --help", error.what()));
    }
    if (app.get_subcommands().empty()) return report_failure(invalid_input, "give a subcommand\n" + app.help());
    return std::fflush(stdout) == 0 ? success : report_failure(invalid_input, "cannot write to stdout");
}

}  // namespace
}  // namespace convc

int main(int argc, char **argv) {
    using namespace convc;
    // Line buffering shows progress even in a pipe, and keeps a forked child from inheriting unflushed lines.
    std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
    try {
        install_termination_handlers();
        return run_command_line(argc, argv);
    } catch (const InputError &error) {
        return report_failure(invalid_input, error.what());
    } catch (const CheckFailed &failure) {
        return report_failure(check_failed, failure.what());
    } catch (const std::bad_alloc &) {
        return report_failure(invalid_input, "there is not enough memory for tensors of this size");
    } catch (const std::exception &error) {
        return report_failure(internal_error, std::string("internal error: ") + error.what());
    }
}
