// With i8 weights all results are exact, even on values that would saturate or overflow narrower arithmetic.
#include <random>
#include <set>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "planner/planner.h"
#include "spec/layer_text.h"
#include "target/targets.h"
#include "tests/common/kernel_test_case.h"

namespace convc {
namespace {

Layer parse_integer_layer(std::string_view keys) {
    return parse_layer(fmt::format("{} weight_type=i8 input_type=u8 output_type=i32", keys));
}

KernelTestRun make_constant_weight_run(const Layer &layer, const std::function<int(int64_t)> &input, int weight) {
    KernelTestRun run{fmt::format("every weight {}", weight), make_random_operands(layer)};
    for (int64_t index = 0; index < run.operands.input.count(); ++index) run.operands.input.set(index, input(index));
    for (int64_t index = 0; index < run.operands.weights.count(); ++index) run.operands.weights.set(index, weight);
    return run;
}

/// The best plan of each nonempty class that `classify` returns, on each ISA with its own integer instructions.
std::vector<KernelTestCase> make_test_cases(const Layer &layer, const std::function<int(int64_t)> &input,
                                            const std::function<std::string(const Plan &)> &classify) {
    std::vector<Isa> isas = get_runnable_isas();
    isas.erase(std::unique(isas.begin(), isas.end(), [&](auto &a, auto &b) { return generate_same_code(a, b, layer); }),
               isas.end());
    std::vector<KernelTestCase> test_cases;
    for (const Isa &isa : isas) {
        const Problem problem = make_problem(layer, isa);
        std::set<std::string> classes{""};
        for (const Candidate &candidate : find_best_of_each_variant(problem)) {
            if (classes.insert(classify(candidate.plan)).second)
                test_cases.push_back(
                    {{problem, candidate.plan},
                     {make_constant_weight_run(layer, input, 127), make_constant_weight_run(layer, input, -128)}});
        }
    }
    return test_cases;
}

std::string describe_arithmetic(const Plan &plan) { return fmt::format("{} dot={}", plan.algorithm, plan.dot); }

TEST(Integers, LongestSumsAreExact) {
    // The longest legal sums of direct plans, of Winograd plans, and of plans that compute in floats.
    for (const char *keys : {"input=1x1x2x65793 filters=3 kernel=1", "input=1x6x6x1827 filters=16 kernel=3",
                             "input=1x2x16x514 filters=16 kernel=1"})
        expect_matches_reference(
            make_test_cases(parse_integer_layer(keys), [](int64_t) { return 255; }, describe_arithmetic));
}

/// A transform is largest where the input's signs follow one of its rows along each axis.
TEST(Integers, LargestTransformedValuesAreExact) {
    constexpr int size = 256, channels = 2;
    std::mt19937 random(1);
    std::vector<unsigned> signs(size);
    std::ranges::generate(signs, [&] { return random() % 2; });
    const auto pattern = [&](int64_t index) {
        return signs[index / channels % size] == signs[index / channels / size] ? 255 : 0;
    };
    const auto select_largest_tile = [](const Plan &plan) {
        return std::string(to_string(plan).contains("tile=4x4") ? "F(4,3)" : "");
    };
    for (const int zero : {0, 255}) {
        const Layer layer = parse_integer_layer(
            fmt::format("input=1x{0}x{0}x{1} filters=4 kernel=3 padding=1 input_zero={2}", size, channels, zero));
        const std::vector<KernelTestCase> test_cases = make_test_cases(layer, pattern, select_largest_tile);
        ASSERT_FALSE(test_cases.empty());
        expect_matches_reference(test_cases);
    }
}

}  // namespace
}  // namespace convc
