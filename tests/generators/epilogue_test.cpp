// The approximations in the smooth activations keep the error bound.
#include <cmath>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "planner/search.h"
#include "spec/layer_text.h"
#include "tests/common/kernel_test_case.h"

namespace convc {
namespace {

/// The bound is relative to each filter's largest sum, so each channel of an identity covers one power of two: from
/// where the functions are linear to where exp overflows, and then up to the largest floats.
TEST(Epilogue, SmoothActivationsKeepBoundAtEveryMagnitude) {
    constexpr int channel_count = 48, pixel_count = 2048;
    std::vector<KernelTestCase> test_cases;
    for (const char *activation : {"sigmoid", "tanh", "silu", "gelu", "hardswish"}) {
        const Layer layer = parse_layer(fmt::format("input=1x1x{0}x{1} filters={1} groups={1} kernel=1 activation={2}",
                                                    pixel_count, channel_count, activation));
        KernelTestRun run{"a sweep", make_random_operands(layer)};
        for (int channel = 0; channel < channel_count; ++channel) {
            const int exponent = channel < 36 ? channel - 24 : 127 - 10 * (channel_count - 1 - channel);
            run.operands.weights.set(channel, 1);
            for (int pixel = 0; pixel < pixel_count; ++pixel)
                run.operands.input.set(pixel * channel_count + channel,
                                       std::ldexp(1 + 1.0 * pixel / pixel_count, exponent) * (pixel % 2 == 0 ? 1 : -1));
        }
        for (const Isa &isa : get_runnable_isas()) {
            const Problem problem = make_problem(layer, isa);
            test_cases.push_back({{problem, find_candidates(problem).front().plan}, {run, make_non_finite_run(layer)}});
        }
    }
    expect_matches_reference(test_cases);
}

}  // namespace
}  // namespace convc
