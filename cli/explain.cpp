// `convc explain`: prints a layer, its plan and the alternatives.
#include "cli/commands.h"
#include "planner/search.h"
#include "spec/layer_text.h"
#include "support/error.h"

namespace convc {
namespace {

constexpr size_t max_alternative_count = 3;

void print_field(std::string_view name, std::string_view text) { fmt::print("{:12}{}\n", name, text); }

void print_layer(const Layer &layer) {
    const AxisGeometry rows = layer.geometry(layer.rows), columns = layer.geometry(layer.columns);
    const auto format_pad = [](int size) { return size == dynamic_size ? "?" : std::to_string(size); };
    const std::array<int64_t, 4> weights = layer.weight_shape();
    print_field("layer", to_string(layer));
    print_field("output", fmt::format("{} ({}, {})", format_shape(layer.layout, layer.extents(Tensor::output)),
                                      to_string(layer.layout), to_string(layer.output_type)));
    print_field("weights", fmt::format("{}x{}x{}x{} ({}, {})", weights[0], weights[1], weights[2], weights[3],
                                       to_string(layer.weight_order), to_string(layer.weight_type)));
    print_field("pads",
                fmt::format("top {}, bottom {}, left {}, right {}", format_pad(rows.pad_before),
                            format_pad(rows.pad_after), format_pad(columns.pad_before), format_pad(columns.pad_after)));
}

std::string describe_plan_source(const SelectedPlan &selected) {
    if (selected.record)
        return fmt::format("by the record at {}, which measured {} us", selected.record->source_location,
                           selected.record->microseconds);
    return selected.source == PlanSource::forced ? "by --plan" : "for the lowest estimate";
}

void print_alternatives(const PlannedKernel &kernel) {
    size_t printed_count = 0;
    for (const Candidate &alternative : find_best_of_each_variant(kernel.problem)) {
        if (alternative.plan == kernel.plan || printed_count == max_alternative_count) continue;
        print_field(printed_count++ == 0 ? "others" : "",
                    fmt::format("{:.1f} us  {}", alternative.microseconds, to_string(alternative.plan)));
    }
}

void print_selected_plan(const SelectedPlan &selected) {
    const auto &[problem, plan] = selected.kernel;
    const PlanReport plan_report = make_plan_report(problem, plan);
    const KernelInfo info = get_kernel_info(problem, plan);
    fmt::print("\n");
    print_field("target", fmt::format("{}, planned for {} and {} thread(s)", problem.isa.name, problem.cpu.name,
                                      problem.threads));
    print_field("plan", to_string(plan));
    print_field("chosen", describe_plan_source(selected));
    for (const std::string &sentence : plan_report.sentences) print_field("", sentence);
    print_field("estimate", fmt::format("{:.1f} us", plan_report.microseconds));
    print_alternatives(selected.kernel);
    print_field("multiplies", fmt::format("{:.0f}, against direct convolution's {:.0f}: a saving of {:.2f}x",
                                          plan_report.multiply_count, plan_report.direct_multiply_count,
                                          plan_report.direct_multiply_count / plan_report.multiply_count));
    print_field("packed", fmt::format("{} bytes", info.packed_bytes));
    print_field("workspace", fmt::format("{} bytes per thread", info.workspace_bytes));
}

}  // namespace

void explain_command(const ExplainArguments &arguments) {
    const Layer layer = parse_layer(arguments.layer.get_layer_text());
    const Planner planner(arguments.planning, print_warning);
    if (arguments.plans) {
        if (planner.get_isas().size() > 1)
            throw_input_error("plans differ by level: give --plans one level as the --target");
        for (const Candidate &candidate : find_candidates(planner.make_problem(layer, planner.get_isas().front()))) {
            fmt::print("{}\n", to_string(candidate.plan));
        }
        return;
    }
    std::vector<SelectedPlan> selected_plans;
    for (const Isa &isa : planner.get_isas()) selected_plans.push_back(planner.select_plan(layer, isa));
    print_layer(layer);
    for (const SelectedPlan &selected : selected_plans) {
        print_selected_plan(selected);
        if (arguments.loops) fmt::print("\n{}", format_loop_nest(selected.kernel.problem, selected.kernel.plan));
        if (arguments.assembly) fmt::print("\n{}", format_assembly(selected.kernel.problem, selected.kernel.plan));
    }
}

}  // namespace convc
