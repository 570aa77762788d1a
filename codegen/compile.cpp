#include "codegen/compile.h"

#include <fmt/format.h>

#include <iostream>
#include <mutex>
#include <ranges>
#include <sstream>

#include "codegen/halide_target.h"
#include "codegen/lowering.h"
#include "generators/common/block_tensors.h"
#include "planner/algorithms.h"
#include "support/files.h"
#include "support/process.h"

namespace convc {
namespace {

using Halide::Internal::LoweredFunc;

/// The arguments of ComputeBlock and PackWeights.
struct KernelArguments {
    Halide::Param<int> image{"image"}, row{"row"}, column{"column"}, slice{"slice"};

    BlockOrigin get_origin() const { return {image, row, column, slice}; }

    static std::vector<Halide::Argument> make_pointers(std::initializer_list<const char *> names) {
        return {std::from_range, names | std::views::transform([](const char *name) -> Halide::Argument {
                                     return Halide::Param<void *>(name);
                                 })};
    }

    std::vector<Halide::Argument> get_compute_arguments() const {
        std::vector<Halide::Argument> arguments =
            make_pointers({"input", "residual", "packed", "output", "workspace", "sizes"});
        arguments.insert(arguments.end(), {image, row, column, slice});
        return arguments;
    }

    static std::vector<Halide::Argument> get_pack_arguments() {
        return make_pointers({"weights", "bias", "scale", "packed"});
    }
};

struct LoweredKernel {
    LoweredFunc compute, pack;
    KernelInfo info;
};

LoweredKernel lower_kernel(const Problem &problem, const Plan &plan, const std::string &symbol,
                           const Halide::Target &target) {
    const std::unique_ptr<Implementation> implementation = instantiate_legal_plan(problem, plan);
    const KernelArguments arguments;
    const StandaloneFunction compute =
        lower_pipelines(implementation->define_compute(arguments.get_origin()),
                        {problem.isa, target, symbol + "_compute", arguments.get_compute_arguments()});
    const StandaloneFunction pack =
        lower_pipelines({implementation->define_pack()},
                        {problem.isa, target, symbol + "_pack", KernelArguments::get_pack_arguments()});
    if (pack.workspace_bytes > 0) throw std::logic_error("packing has no workspace");
    return {compute.function,
            pack.function,
            {implementation->get_grid(), implementation->get_packed_bytes(), compute.workspace_bytes}};
}

Halide::Module make_module(const std::vector<LoweredFunc> &functions, const Halide::Target &target) {
    // The only assertion that is left returns the fallback flag.
    Halide::Module module(functions.front().name, target.without_feature(Halide::Target::NoAsserts));
    module.set_any_strict_float(true);
    for (const LoweredFunc &function : functions) module.append(function);
    return module;
}

/// Halide only warns of a bound that cannot hold, and then simplifies as if it did. That must never become a kernel.
class BoundsReporter : public Halide::CompileTimeErrorReporter {
public:
    static inline thread_local std::string violated_bound;
    void warning(const char *message) override {
        if (std::string_view(message).contains("fail an assertion")) violated_bound = message;
    }
    [[noreturn]] void error(const char *message) override { throw Halide::CompileError(message); }
};

/// Converts Halide's errors, which do not derive from std::exception, and the passes' logic errors.
template <class Action>
auto run_with_compile_errors(const Plan &plan, const Action &action) {
    static BoundsReporter reporter;
    static std::once_flag installed;
    std::call_once(installed, Halide::set_custom_compile_time_error_reporter, &reporter);
    const auto make_error = [&](std::string_view cause) {
        return std::runtime_error(fmt::format("convc could not compile the plan '{}': {}", to_string(plan), cause));
    };
    try {
        BoundsReporter::violated_bound.clear();
        auto result = action();
        if (!BoundsReporter::violated_bound.empty()) throw make_error(BoundsReporter::violated_bound);
        return result;
    } catch (const Halide::Error &error) {
        throw make_error(error.what());
    } catch (const std::logic_error &error) {
        throw make_error(error.what());
    }
}

std::string generate_code(Halide::OutputFileType type, const LoweredKernel &kernel, const Halide::Target &target) {
    const TemporaryDirectory directory;
    const std::string path = directory.path() / "kernel";
    make_module({kernel.compute, kernel.pack}, target).compile({{type, path}});
    return read_file(path);
}

Halide::Target select_kernel_target(const Isa &isa, const Plan &plan, const LoweredKernel &kernel,
                                    OperatingSystem system = OperatingSystem::gnu_linux) {
    const auto generate_assembly = [&](const Halide::Target &target) {
        return generate_code(Halide::OutputFileType::assembly, kernel, target);
    };
    return select_codegen_target(isa, plan.dot != 1, generate_assembly, system);
}

KernelObject compile_to_file_type(Halide::OutputFileType type, const Problem &problem, const Plan &plan,
                                  const std::string &symbol, OperatingSystem system) {
    return run_with_compile_errors(plan, [&] {
        const LoweredKernel kernel = lower_kernel(problem, plan, symbol, make_halide_target(problem.isa, system));
        return KernelObject{kernel.info,
                            generate_code(type, kernel, select_kernel_target(problem.isa, plan, kernel, system))};
    });
}

std::shared_ptr<const Kernel> jit_compile_for_target(const Problem &problem, const Plan &plan,
                                                     const Halide::Target &lowering_target) {
    return run_with_compile_errors(plan, [&] {
        const LoweredKernel lowered = lower_kernel(problem, plan, "kernel", lowering_target);
        const Halide::Target target =
            select_kernel_target(problem.isa, plan, lowered).with_feature(Halide::Target::JIT);
        const auto load_function = [&](LoweredFunc function) {
            function.linkage = Halide::LinkageType::ExternalPlusArgv;
            return Halide::Internal::JITModule(make_module({function}, target), function);
        };
        struct LoadedModules {
            Halide::Internal::JITModule pack, compute;
            Kernel kernel{};
        };
        const auto modules =
            std::make_shared<LoadedModules>(LoadedModules{load_function(lowered.pack), load_function(lowered.compute)});
        modules->kernel = {lowered.info, reinterpret_cast<PackWeights>(modules->pack.main_function()),
                           reinterpret_cast<ComputeBlock>(modules->compute.main_function())};
        return std::shared_ptr<const Kernel>(modules, &modules->kernel);
    });
}

}  // namespace

KernelObject compile_to_object(const Problem &problem, const Plan &plan, const std::string &symbol,
                               OperatingSystem system) {
    return compile_to_file_type(Halide::OutputFileType::object, problem, plan, symbol, system);
}

std::shared_ptr<const Kernel> jit_compile(const Problem &problem, const Plan &plan) {
    return jit_compile_for_target(problem, plan, make_halide_target(problem.isa));
}

std::shared_ptr<const Kernel> jit_compile_with_assertions(const Problem &problem, const Plan &plan) {
    return jit_compile_for_target(problem, plan,
                                  make_halide_target(problem.isa).without_feature(Halide::Target::NoAsserts));
}

KernelInfo get_kernel_info(const Problem &problem, const Plan &plan) {
    return run_with_compile_errors(
        plan, [&] { return lower_kernel(problem, plan, "kernel", make_halide_target(problem.isa)).info; });
}

std::string format_loop_nest(const Problem &problem, const Plan &plan) {
    return run_with_compile_errors(plan, [&] {
        const ComputePipelines pipelines =
            instantiate_legal_plan(problem, plan)->define_compute(KernelArguments().get_origin());
        // Halide prints only to std::cerr.
        std::ostringstream text;
        const std::shared_ptr<std::streambuf> restore(std::cerr.rdbuf(text.rdbuf()),
                                                      [](auto *buffer) { std::cerr.rdbuf(buffer); });
        make_halide_pipeline(pipelines.main).print_loop_nest();
        return text.str();
    });
}

std::string format_assembly(const Problem &problem, const Plan &plan) {
    return compile_to_file_type(Halide::OutputFileType::assembly, problem, plan, "kernel", OperatingSystem::gnu_linux)
        .bytes;
}

}  // namespace convc
