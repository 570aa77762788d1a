// The on-device tuner that `convc board` builds, run under qemu. Emulated times are meaningless, so none is checked.
#include <gmock/gmock.h>

#include "planner/records.h"
#include "support/files.h"
#include "support/generated_files.h"
#include "tests/common/helpers.h"
#include "tests/common/libraries.h"
#include "tuning/device_program.h"

namespace convc {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

class DeviceProgram : public testing::Test {
protected:
    ProcessResult run_on_cpu(const std::string &core) const {
        return run_process(directory, {"qemu-aarch64", "-cpu", core, "out/convc-board"});
    }

    static std::vector<Record> parse_stdout_records(const ProcessResult &result) {
        return parse_records(result.out, "stdout", [](const std::string &warning) { ADD_FAILURE() << warning; });
    }

    TemporaryDirectory temporary;
    std::filesystem::path directory = temporary.path();
};

TEST_F(DeviceProgram, PrintsRecordsThatGenerateUses) {
    write_file(directory / "net.txt",
               "floats input=1x?x9x8 filters=7 kernel=3 border=reflect padding=2 residual=after input_pitch=?x9 "
               "activation=leaky_relu:0.3 bias=true output_type=f16\n"
               "bytes input=1x5x5x16 filters=8 kernel=1 weight_type=i8 input_type=u8 output_type=i8 output_zero=-9\n"
               "again input=1x5x5x16 filters=8 kernel=1 weight_type=i8 input_type=u8 output_type=i8 output_zero=-9\n");
    const auto run_on_layer_file = [&](std::vector<std::string> arguments) {
        arguments.insert(arguments.end(),
                         {"--layers", "net.txt", "--target", "arm64", "--threads", "2", "--cold-weights", "-o", "out"});
        return run_convc(directory, arguments);
    };
    const ProcessResult built = run_on_layer_file({"board", "--plans", "2", "--cpu", "cortex-a55"});
    ASSERT_EQ(built.status, 0) << built.err;

    const auto is_record_for = [](const char *isa) {
        return AllOf(Field(&Record::target, isa), Field(&Record::cpu, "cortex-a55"), Field(&Record::thread_count, 2),
                     Field(&Record::cold_weights, true));
    };
    const ProcessResult old_core = run_on_cpu("cortex-a53"), new_core = run_on_cpu("neoverse-n1");
    EXPECT_EQ(old_core.status, 0);
    EXPECT_THAT(old_core.err, AllOf(HasSubstr("bytes on arm64-dot: skipped"), HasSubstr("4 of 4 kernels match")));
    EXPECT_THAT(parse_stdout_records(old_core), ElementsAre(is_record_for("arm64-neon"), is_record_for("arm64-neon")));
    EXPECT_THAT(new_core.err, HasSubstr("6 of 6 kernels match"));
    const std::vector<Record> records = parse_stdout_records(new_core);
    EXPECT_THAT(records,
                ElementsAre(is_record_for("arm64-neon"), is_record_for("arm64-neon"), is_record_for("arm64-dot")));

    write_file(directory / "board.jsonl", new_core.out);
    const ProcessResult generated = run_on_layer_file({"generate", "--db", "board.jsonl", "--require-db"});
    EXPECT_EQ(generated.status, 0) << generated.err;
    for (const Record &record : records) EXPECT_THAT(generated.out, HasSubstr("record    " + to_string(record.plan)));
}

TEST_F(DeviceProgram, NeverRecordsAWrongKernel) {
    const auto make_kernel = [](const char *keys) {
        return make_planned_layer("", parse_layer(std::string("input=1x4x4x4 filters=4 kernel=1 ") + keys), "arm64")
            .kernels[0];
    };
    const PlannedKernel correct = make_kernel(""), mismatched = make_kernel("activation=relu");
    emit_device_program(std::array{PlannedTuningTask{"conv", {correct, mismatched}}},
                        {directory / "out", "convc-board"});
    const ProcessResult result = run_on_cpu("cortex-a53");
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, AllOf(HasSubstr("FAILED"), HasSubstr(" is 0, not -"), HasSubstr("1 of 2 kernels match")));
    EXPECT_THAT(parse_stdout_records(result),
                ElementsAre(Field(&Record::layer, canonicalize_layer(correct.problem.layer))));
    EXPECT_THAT(parse_stdout_records(result), ElementsAre(Field(&Record::cold_weights, false)));
    EXPECT_THAT(find_generated_program(directory / "out", "convc-board"), ElementsAre("convc-board"));
}

TEST_F(DeviceProgram, NeverOverwritesAFileThatItDidNotGenerate) {
    write_file(directory / "convc-board", "a input=1x4x4x4 filters=4 kernel=1");
    EXPECT_THAT(run_convc(directory, {"board", "--layers", "convc-board", "-o", "."}).err,
                HasSubstr("would overwrite"));
    EXPECT_THAT(run_convc(directory, {"board", "input=1x4x4x4 filters=4 kernel=1", "-o", "."}).err,
                HasSubstr("convc did not generate it"));
}

TEST(DeviceCandidates, AreDistinctAndEndWithTheBaseline) {
    const PlannedKernel baseline =
        make_planned_layer("", parse_layer("input=1x28x28x16 filters=16 kernel=3 padding=same"), "arm64")
            .kernels.front();
    const std::vector<PlannedKernel> kernels = select_device_candidates(baseline, 3);
    std::set<std::string> algorithms, variants;
    for (const PlannedKernel &kernel : kernels) {
        algorithms.insert(kernel.plan.algorithm);
        variants.insert(format_variant(kernel.plan));
    }
    EXPECT_GE(algorithms.size(), 2);
    EXPECT_EQ(variants.size(), 3);
    EXPECT_EQ(kernels.back().plan, baseline.plan);
}

}  // namespace
}  // namespace convc
