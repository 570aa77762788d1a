// `convc verify`: compares kernels with the reference on random data.
#include <algorithm>

#include "cli/commands.h"
#include "execution/runner.h"
#include "planner/search.h"
#include "spec/check.h"
#include "support/error.h"
#include "support/process.h"
#include "support/text.h"
#include "target/targets.h"

namespace convc {
namespace {

/// Larger layers are checked at a sample of their pixels, so that the reference takes seconds.
constexpr double max_reference_multiplies = 2e10;

/// The selected plan and, if `all_plans` is set, the best plan of every other variant.
std::vector<PlannedKernel> collect_kernels(const PlannedKernel &selected, bool all_plans) {
    std::vector<PlannedKernel> kernels{selected};
    if (!all_plans) return kernels;
    for (const Candidate &candidate : find_best_of_each_variant(selected.problem)) {
        if (format_variant(candidate.plan) != format_variant(selected.plan))
            kernels.push_back({selected.problem, candidate.plan});
    }
    return kernels;
}

/// Returns one line per call, starting with "ok" if it passed. Runs in a child process, so a crash fails only these
/// calls.
std::string check_calls(std::span<const Call> calls, const Reference &reference) {
    const auto run_and_compare = [&] {
        std::string lines;
        for (const Buffer &output : run_calls(calls)) {
            const Comparison comparison = compare(reference, output);
            lines += comparison.passed() ? fmt::format("ok, error {:.1e}\n", comparison.relative_error)
                                         : fmt::format("FAILED: {}\n", comparison.first_mismatch);
        }
        return lines;
    };
    try {
        return run_in_child(run_and_compare);
    } catch (const InputError &) {
        throw;
    } catch (const std::runtime_error &error) {
        fmt::print(stderr, "convc: {}\n", error.what());
        std::string lines;
        for (size_t count = 0; count < calls.size(); ++count) lines += "FAILED to build or run\n";
        return lines;
    }
}

struct CheckCounts {
    int checked = 0, failed = 0;
};

void check_kernels(std::string_view label, const std::vector<PlannedKernel> &kernels, const Operands &operands,
                   const Reference &reference, CheckCounts &counts) {
    std::vector<Call> calls;
    calls.reserve(kernels.size());
    for (const PlannedKernel &kernel : kernels) calls.push_back({kernel, &operands});
    // Under qemu, building the program costs more than a kernel does.
    const Isa &isa = kernels.front().problem.isa;
    const size_t batch_size = host_supports_isa(isa) ? 1 : calls.size();
    for (size_t index = 0; index < calls.size();) {
        const std::string lines = check_calls(std::span(calls).subspan(index, batch_size), reference);
        for (const std::string_view line : split_lines(lines)) {
            fmt::print("{}  {:18}  {}  [{}]\n", label, isa.name, line, to_string(kernels[index++].plan));
            ++counts.checked;
            if (!line.starts_with("ok")) ++counts.failed;
        }
    }
}

}  // namespace

void verify_command(const VerifyArguments &arguments) {
    const InputLayers input = arguments.layers.read_layers();
    const std::vector<NamedLayer> &layers = input.layers;
    const Planner planner = input.make_planner(arguments.planning);
    std::vector<Isa> isas{select_runnable_isa(planner.get_isas())};
    for (const Isa &isa : planner.get_isas()) {
        if (!can_run_isa(isa)) {
            print_warning(fmt::format("{} is not checked: the host CPU does not support it", isa.name));
        } else if (isa.name != isas.front().name) {
            isas.push_back(isa);
        }
    }
    warm_up_compiler();
    const size_t width = get_name_column_width(layers);
    CheckCounts counts;
    for (const NamedLayer &layer : layers) {
        std::vector<PlannedKernel> selected;
        selected.reserve(isas.size());
        for (const Isa &isa : isas) selected.push_back(select_layer_plan(planner, layer, isa).kernel);
        const Operands operands = make_random_operands(layer.layer);
        const Reference reference = compute_sampled_reference(operands, max_reference_multiplies);
        const Extents output = operands.layer.extents(Tensor::output);
        if (const int pixels = output.batch * output.height * output.width; std::ssize(reference.pixels) < pixels) {
            fmt::print("{:{}}  checking a sample of {} of its {} pixels\n", layer.name, width, reference.pixels.size(),
                       pixels);
        }
        for (const PlannedKernel &kernel : selected) {
            check_kernels(fmt::format("{:{}}", layer.name, width), collect_kernels(kernel, arguments.all_plans),
                          operands, reference, counts);
        }
    }
    if (counts.failed > 0)
        throw CheckFailed(fmt::format("{} of {} kernels do not match the reference", counts.failed, counts.checked));
    fmt::print("{} of {} kernels match the reference\n", counts.checked, counts.checked);
}

}  // namespace convc
