// Fuzzes the plan parser, the legality checks and the cost model. Input line 1 is a layer, and line 2 is a plan.
#include <cmath>

#include "planner/search.h"
#include "spec/layer_text.h"
#include "tests/fuzz/fuzz.h"

void convc::fuzz_input(std::string_view input) {
    const size_t line_end = std::min(input.find('\n'), input.size());
    const Plan plan = parse_plan(input.substr(line_end));
    check_invariant("a plan round-trips through its descriptor", [&] { return parse_plan(to_string(plan)) == plan; });
    const Layer layer = parse_layer(input.substr(0, line_end));
    for (const Isa &isa : get_all_isas()) {
        const Problem problem{layer, isa, get_cpu_by_name(isa.generic_cpu)};
        try {
            require_legal(problem, plan);
        } catch (const InputError &) {
            continue;
        }
        check_invariant("a legal plan has a finite cost estimate",
                        [&] { return std::isfinite(make_plan_report(problem, plan).microseconds); });
    }
}
