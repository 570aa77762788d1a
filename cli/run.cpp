// `convc run`: convolves operands from files, and writes the output to a file.
#include "cli/commands.h"
#include "execution/runner.h"
#include "io/output_file.h"
#include "spec/check.h"
#include "spec/layer_text.h"
#include "support/error.h"
#include "support/files.h"
#include "target/targets.h"

namespace convc {
namespace {

void check_output(const Operands &operands, const Buffer &output) {
    const Comparison comparison = compare(compute_reference(operands), output);
    fmt::print("largest error {:.3g}, bound {:.3g} (at the output with the highest ratio of error to bound)\n",
               comparison.worst_error, operands.layer.is_quantized() ? 0 : comparison.worst_bound);
    if (!comparison.passed()) {
        throw CheckFailed(fmt::format("{} outputs do not match the reference: {}", comparison.mismatch_count,
                                      comparison.first_mismatch));
    }
}

}  // namespace

void run_command(const RunArguments &arguments) {
    const Planner planner(arguments.planning, print_warning);
    const Isa &isa = select_runnable_isa(planner.get_isas());
    const LoadedLayer loaded = load_layer(arguments.layer.get_layer_text(), arguments.operands);
    const auto &[input, weights, bias, residual, scale] = arguments.operands;
    require_distinct_from_inputs("--output", arguments.output, std::vector{input, weights, bias, residual, scale});
    require_distinct_from_inputs("--output", arguments.output, arguments.planning.record_files);
    const OutputFile file(arguments.output, loaded, arguments.normalize);
    const SelectedPlan selected = planner.select_plan(loaded.layer, isa);
    fmt::print("{}\n{}  {}  {}\n", to_string(loaded.layer), isa.name, to_string(selected.source),
               to_string(selected.kernel.plan));

    const Call call{selected.kernel, &loaded.operands};
    const std::vector<Buffer> outputs = run_calls({&call, 1});
    file.write(outputs.front());
    fmt::print("wrote {} ({})\n", arguments.output.string(),
               format_shape(loaded.layer.layout, loaded.operands.layer.extents(Tensor::output)));
    if (arguments.check) check_output(loaded.operands, outputs.front());
}

}  // namespace convc
