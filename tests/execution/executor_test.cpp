// Running compiled kernels through Executor and under qemu.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <sys/mman.h>

#include <array>
#include <cmath>

#include "execution/executor.h"
#include "execution/runner.h"
#include "spec/check.h"
#include "tests/common/helpers.h"
#include "tests/common/libraries.h"

namespace convc {
namespace {

using testing::HasSubstr;

const Layer dynamic_layer =
    parse_layer("input=?x?x?x5 filters=6 kernel=3 stride=2 padding=same bias=true residual=true input_pitch=?x7");

TEST(Executor, DynamicKernelHandlesEverySizeWithOutputAliasingResidual) {
    const auto [problem, plan] = make_planned_layer("", dynamic_layer, "host", 3).kernels.front();
    Executor executor(problem, jit_compile(problem, plan));
    for (const int size : {1, 2, 17, 64}) {
        const Operands operands = make_random_operands(bind_dynamic_dims(dynamic_layer, 2, size, size + 1));
        Buffer output = operands.residual;
        executor.pack(operands.weights.data(), operands.bias.data());
        executor.run(operands.input.data(), output.data(), output.data(), get_dynamic_sizes(operands.layer));
        EXPECT_EQ(compare(compute_reference(operands), output).first_mismatch, "") << size;
    }
}

// On a NaN input, a fast algorithm recomputes outputs directly, which must happen before the residual is overwritten.
TEST(Executor, EveryAlgorithmAllowsOutputAliasingResidual) {
    for (const char *keys : {"filters=19", "filters=18 groups=18", "filters=2", "filters=19 layout=nchw"}) {
        const Layer layer = parse_layer(std::string("input=1x18x18x18 kernel=3 padding=same residual=true ") + keys);
        const Problem problem = make_planned_layer("", layer).get_problem();
        Operands operands = make_random_operands(layer);
        operands.input.set(operands.input.count() / 2, NAN);
        const Reference reference = compute_reference(operands);
        for (const Plan &plan : find_best_of_each_algorithm(problem)) {
            Executor executor(problem, jit_compile(problem, plan));
            Buffer output = operands.residual;
            executor.pack(operands.weights.data());
            executor.run(operands.input.data(), output.data(), output.data());
            EXPECT_EQ(compare(reference, output).first_mismatch, "") << keys << ": " << to_string(plan);
        }
    }
}

// The row pitch is 4 GiB, and the memory between rows is inaccessible.
TEST(Executor, SupportsOffsetsAbove32Bits) {
    constexpr int64_t row_count = 9, pitch = int64_t{1} << 30, row_elements = 11 * 16,
                      bytes = row_count * pitch * sizeof(float);
    void *mapping = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) GTEST_SKIP() << "address space is limited";
    float *input = static_cast<float *>(mapping), *output = input + row_elements;

    const std::string dense_layer = "input=1x9x11x16 filters=16 kernel=3 padding=same";
    const Operands operands = make_random_operands(parse_layer(dense_layer));
    for (const std::string &pitch_text : {std::to_string(pitch), std::string("?")}) {
        const Problem problem =
            make_planned_layer(
                "", parse_layer(fmt::format("{0} input_pitch={1}x16 output_pitch={1}x16", dense_layer, pitch_text)))
                .get_problem();
        for (const Plan &plan : find_best_of_each_algorithm(problem)) {
            for (int64_t row = 0; row < row_count; ++row) {
                ASSERT_EQ(mprotect(input + row * pitch, 2 * row_elements * sizeof(float), PROT_READ | PROT_WRITE), 0);
                for (int64_t i = 0; i < row_elements; ++i)
                    input[row * pitch + i] = operands.input.get(row * row_elements + i);
                std::fill_n(output + row * pitch, row_elements, NAN);
            }
            Executor executor(problem, jit_compile(problem, plan));
            executor.pack(operands.weights.data());
            executor.run(input, nullptr, output, {.pitches = {{0, pitch}, {}, {0, pitch}}});
            Buffer result = make_poisoned_tensor(operands.layer, Tensor::output);
            for (int64_t i = 0; i < result.count(); ++i)
                result.set(i, output[i / row_elements * pitch + i % row_elements]);
            EXPECT_EQ(compare(compute_reference(operands), result).first_mismatch, "")
                << pitch_text << ": " << to_string(plan);
        }
    }
    munmap(mapping, bytes);
}

TEST(Executor, ThrowsAnErrorStatusAsInputError) {
    const auto [problem, plan] =
        make_planned_layer("", parse_layer("input=1x1x1x1 filters=1 kernel=1")).kernels.front();
    const float weight = NAN;
    Executor executor(problem, jit_compile(problem, plan));
    EXPECT_THAT(get_error_message([&] { executor.pack(&weight); }), HasSubstr("not finite"));
}

TEST(Executor, ComputesExactSumsAtTheBiasLimitAndNamesABiasBeyondIt) {
    const Layer layer = parse_layer(
        "input=1x1x1x4 filters=2 kernel=1 bias=true weight_type=i8 input_type=u8 input_zero=5 output_type=i32");
    const auto [problem, plan] = make_planned_layer("", layer).kernels.front();
    Executor executor(problem, jit_compile(problem, plan));
    const std::array<uint8_t, 4> input = {255, 255, 255, 255};
    const std::array<int8_t, 8> weights = {100, -100, 100, -100, 100, -100, 100, -100};
    std::array<int32_t, 2> bias = {INT32_MAX - 100000, INT32_MIN + 100000}, output = {};
    executor.pack(weights.data(), bias.data());
    executor.run(input.data(), nullptr, output.data());
    EXPECT_THAT(output, testing::ElementsAre(INT32_MAX, INT32_MIN));
    --bias[1];
    EXPECT_THAT(get_error_message([&] { executor.pack(weights.data(), bias.data()); }),
                testing::AllOf(HasSubstr("bias[1] is -2147383649"), HasSubstr("the limit is -2147383648")));
}

// Denormal arithmetic is slow. A product of 0 shows that the denormal operand was flushed to zero.
TEST(Denormals, AreFlushedToZeroOnEveryArchitecture) {
    Operands operands = make_random_operands(parse_layer("input=1x1x1x2 filters=2 groups=2 kernel=1"));
    operands.input = make_array({2}, {1e-40, 1e30}).elements;
    operands.weights = make_array({2}, {1e30, 1e-40}).elements;
    for (const char *target : {"host", "arm64-neon"}) {
        const Call call{make_planned_layer("", operands.layer, target).kernels.front(), &operands};
        EXPECT_THAT(get_values(run_calls({&call, 1}).front()), testing::ElementsAre(0, 0)) << target;
    }
}

TEST(Emulator, RunsArmKernelsAndReportsTheirStatus) {
    const Operands operands = make_random_operands(dynamic_layer);
    Buffer output;
    EmulatedRun run = make_emulated_run(make_planned_layer("", dynamic_layer, "arm64", 2).kernels, operands, output);
    run.cpu = "cortex-a53";
    EXPECT_THAT(run_emulated({&run, 1}), testing::ElementsAre("arm64-neon"));
    EXPECT_EQ(compare(compute_reference(operands), output).first_mismatch, "");
    run.sizes.height = 0;
    EXPECT_THAT(get_error_message([&] { run_emulated({&run, 1}); }), HasSubstr("too small"));
}

}  // namespace
}  // namespace convc
