// Google Benchmark over layer files. Each selected layer is generated as an ahead-of-time library, loaded, checked
// against the reference, and then timed through its C interface.
#include <dlfcn.h>

#include <iostream>
#include <optional>

#include <CLI/CLI.hpp>
#include <benchmark/benchmark.h>

#include "emit/c_interface.h"
#include "emit/toolchain.h"
#include "execution/executor.h"
#include "planner/planner.h"
#include "spec/check.h"
#include "spec/layer_file.h"
#include "support/error.h"
#include "support/files.h"
#include "support/process.h"
#include "target/targets.h"

namespace convc {
namespace {

struct EntryPoints {
    int (*pack)(const void *weights, const void *bias, const void *scale, void *packed);
    int (*run)(const void *input, const void *residual, const void *packed, void *output, void *workspace,
               const convc_pool *pool);
    size_t packed_bytes, workspace_bytes;
};

constexpr std::string_view entry_points_source = R"(
extern "C" {
__attribute__((visibility("default"))) struct EntryPoints {
    decltype(&timed_pack_untyped) pack;
    decltype(&timed_run_untyped) run;
    size_t packed_bytes, workspace_bytes;
} entry_points = {timed_pack_untyped, timed_run_untyped, TIMED_PACKED_BYTES, TIMED_WORKSPACE_BYTES};
})";

/// The multiplication count of direct convolution, regardless of the plan's algorithm.
double count_direct_multiplications(const Layer &layer) {
    const Extents pixels = layer.extents(layer.transposed ? Tensor::input : Tensor::output);
    return static_cast<double>(layer.weight_count()) * pixels.batch * pixels.height * pixels.width;
}

/// The library stays loaded until the process exits.
EntryPoints generate_and_load_library(const PlannedKernel &kernel, const DynamicSizes &sizes) {
    const TemporaryDirectory build_directory;
    const LibraryOptions options{build_directory.path(), "timed"};
    emit_library(std::array{LibraryLayer{"timed", {kernel}}}, options);
    const Toolchain toolchain(kernel.problem.isa.arch, options, build_directory.path());
    const std::string source = fmt::format(
        "#include \"timed.h\"\n{}{}", make_untyped_wrappers("timed", kernel.problem.layer, sizes), entry_points_source);
    toolchain.link_shared({toolchain.compile("entry_points", source), "libtimed.a"}, "timed.so");
    void *library = dlopen((build_directory.path() / "timed.so").c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library) throw std::runtime_error(dlerror());
    return *static_cast<const EntryPoints *>(dlsym(library, "entry_points"));
}

/// Google Benchmark invokes this functor repeatedly. The first invocation generates the library.
class LayerBenchmark {
public:
    explicit LayerBenchmark(PlannedKernel kernel) : kernel(std::move(kernel)) {}

    void operator()(benchmark::State &state) {
        const Operands operands = make_random_operands(kernel.problem.layer);
        if (!library) library = generate_and_load_library(kernel, get_dynamic_sizes(operands.layer));
        std::vector<std::byte> packed(library->packed_bytes), workspace(library->workspace_bytes);
        Buffer output = make_poisoned_tensor(operands.layer, Tensor::output);
        const std::shared_ptr<convc_pool> pool(convc_pool_create(kernel.problem.threads), convc_pool_destroy);
        const auto run = [&, call = library->run] {
            return call(operands.input.data(), operands.residual.data(), packed.data(), output.data(), workspace.data(),
                        pool.get());
        };

        int status = library->pack(operands.weights.data(), operands.bias.data(), operands.scale.data(), packed.data());
        if (status == CONVC_OK) status = run();
        if (status != CONVC_OK) throw CheckFailed(convc_status_text(status));
        const Comparison comparison = compare(compute_sampled_reference(operands, 1e7), output);
        if (!comparison.passed()) throw CheckFailed(comparison.first_mismatch);

        while (state.KeepRunning()) run();
        state.counters["flops"] = {2 * count_direct_multiplications(operands.layer),
                                   benchmark::Counter::kIsIterationInvariantRate};
        state.SetLabel(to_string(kernel.plan));
    }

private:
    PlannedKernel kernel;
    std::optional<EntryPoints> library;
};

void register_layers(const std::vector<std::string> &files, const PlanningOptions &options) {
    const Planner planner(options, [](const std::string &warning) { std::cerr << warning << '\n'; });
    const Isa &isa = select_runnable_isa(planner.get_isas());
    require_timeable(isa);
    for (const std::string &file : files) {
        for (const NamedLayer &named : parse_layer_file(read_file(file, max_layer_file_bytes), file)) {
            const auto shared = std::make_shared<LayerBenchmark>(planner.select_plan(named.layer, isa).kernel);
            benchmark::RegisterBenchmark(named.name.c_str(), [shared](benchmark::State &state) { (*shared)(state); })
                ->Unit(benchmark::kMicrosecond)
                ->UseRealTime();
        }
    }
}

}  // namespace
}  // namespace convc

int main(int argc, char **argv) try {
    static CLI::App app("Times the layers of layer files as ahead-of-time libraries.", "layer_benchmark");
    std::vector<std::string> files;
    convc::PlanningOptions options;
    app.add_option("layers", files, "Layer files")->required();
    app.add_option("--target", options.targets, "An instruction set that the host CPU supports");
    app.add_option("--threads", options.threads, "The thread count for planning and execution");
    app.add_option("--db", options.record_files, "A tuning record file")->allow_extra_args(false);
    benchmark::Initialize(&argc, argv, [] {
        std::cout << app.help() << "and the flags of Google ";
        benchmark::PrintDefaultHelp();
    });
    CLI11_PARSE(app, argc, argv);
    convc::register_layers(files, options);
    benchmark::RunSpecifiedBenchmarks();
    return 0;
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return dynamic_cast<const convc::InputError *>(&error) ? 2 : 1;
}
