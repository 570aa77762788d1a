// Record files, and how the planner matches records to layers.
#include <csignal>
#include <set>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>
#include <sys/resource.h>

#include "planner/planner.h"
#include "spec/layer_file.h"
#include "spec/layer_text.h"
#include "support/error.h"
#include "support/files.h"
#include "support/parallel.h"
#include "support/process.h"
#include "tests/common/helpers.h"

namespace convc {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Records : public testing::Test {
protected:
    Record make_test_record(int rank, const std::string &cpu = "custom-cpu") const {
        return {canonicalize_layer(layer), "arm64-neon", cpu, 1, plans.at(rank).plan, 12.5, 30};
    }

    SelectedPlan select_plan(const Layer &requested, PlanningOptions options = {}) {
        options.targets = "arm64-neon";
        options.record_files = {file};
        return Planner(options, warn).select_plan(requested, isa);
    }

    TemporaryDirectory temporary;
    std::filesystem::path file = temporary.path() / "t.jsonl";
    std::vector<std::string> warnings;
    WarningHandler warn = [this](const std::string &message) { warnings.push_back(message); };
    Layer layer = parse_layer("input=1x14x14x32 filters=32 kernel=3 padding=same");
    Isa isa = get_isa_by_name("arm64-neon");
    std::vector<Candidate> plans = find_candidates({layer, isa, get_cpu_by_name(isa.generic_cpu)});
};

TEST_F(Records, LastMatchOfTheCanonicalFormWins) {
    append_record(file, make_test_record(1));
    append_record(file, make_test_record(2));
    const SelectedPlan selected =
        select_plan(parse_layer("input=1x14x14x32 filters=32 kernel=3 padding=1 weights=oihw"));
    EXPECT_EQ(selected.source, PlanSource::record);
    EXPECT_EQ(selected.kernel.plan, plans[2].plan);
    EXPECT_EQ(select_plan(layer, {.plan = to_string(plans[1].plan)}).kernel.plan, plans[1].plan);
    EXPECT_EQ(select_plan(layer, {.threads = 2}).source, PlanSource::estimate);
    EXPECT_THROW(select_plan(layer, {.threads = 2, .require_record = true}), CheckFailed);
}

TEST_F(Records, MatchIsasThatGenerateTheSameCode) {
    Record other_isa = make_test_record(1);
    for (const char *target : {"x86-64-sse4", "arm64-future"}) {
        other_isa.target = target;
        append_record(file, other_isa);
    }
    EXPECT_EQ(select_plan(layer).source, PlanSource::estimate);
    other_isa.target = "arm64-dot";
    append_record(file, other_isa);
    EXPECT_EQ(select_plan(layer).source, PlanSource::record);
}

TEST_F(Records, RejectsOversizedAndUtf16Files) {
    write_file(file, std::string(200001, '\n'));
    EXPECT_THAT(get_error_message([&] { select_plan(layer); }), HasSubstr("200000 lines"));
    write_file(file, std::string("\xff\xfe{\0}\0", 6));
    EXPECT_THAT(get_error_message([&] { select_plan(layer); }), HasSubstr("UTF-16"));
}

TEST_F(Records, MatchOnlyTheSameCacheStateUnlessTheyOmitIt) {
    append_record(file, make_test_record(1));
    EXPECT_THAT(read_file(file), testing::Not(HasSubstr("cold_weights")));
    for (const bool cold_weights : {false, true})
        EXPECT_EQ(select_plan(layer, {.cold_weights = cold_weights}).kernel.plan, plans[1].plan);
    for (const bool cold_weights : {false, true}) {
        Record record = make_test_record(cold_weights ? 3 : 2);
        record.cold_weights = cold_weights;
        append_record(file, record);
        EXPECT_EQ(select_plan(layer).kernel.plan, plans[2].plan);
        EXPECT_EQ(select_plan(layer, {.cold_weights = true}).kernel.plan, plans[cold_weights ? 3 : 1].plan);
    }
}

TEST_F(Records, ReleasedRecordsMatchTheReleasedLayerFile) {
    const std::filesystem::path directory = get_shared_directory() / "release";
    if (!exists(directory)) GTEST_SKIP() << "no " << directory;
    const std::filesystem::path record_file = directory / "1a9cb05.jsonl";
    const std::vector<NamedLayer> layers = parse_layer_file(read_file(directory / "1a9cb05.txt"), "1a9cb05.txt");
    for (const bool cold_weights : {false, true}) {
        const Planner planner({.targets = "x86-64-avx2",
                               .cold_weights = cold_weights,
                               .record_files = {record_file},
                               .require_record = true},
                              warn);
        std::set<std::string> locations;
        for (const NamedLayer &named : layers) {
            const SelectedPlan selected = planner.select_plan(named.layer, planner.get_isas().front());
            if (selected.record) locations.insert(selected.record->source_location);
        }
        EXPECT_EQ(locations.size(), read_records(record_file, warn).size());
    }
    EXPECT_THAT(warnings, testing::IsEmpty());
}

TEST_F(Records, PrepareAcceptsOnlyBlankFilesAndRecordFiles) {
    const auto prepare = [&](const std::string &text) {
        write_file(file, text);
        return get_error_message([&] { prepare_record_file(file); });
    };
    append_record(file, make_test_record(0));
    const std::string line = read_file(file);
    for (const std::string &text :
         std::vector<std::string>{"", "\xEF\xBB\xBF \r\n", line, "garbage\n\n" + line, line.substr(0, 15),
                                  "garbage\n" + line.substr(0, 60), nlohmann::json::parse(line).dump()}) {
        EXPECT_EQ(prepare(text), "no error") << text;
    }
    for (const char *text : {"int main(void) {}\n", "a input=1x1x1x1 filters=1 kernel=1", "\x93NUMPY",
                             R"({"version": 1, "name": "package"})", "{\n  \"version\": 1\n}\n", "[1, 2]"}) {
        EXPECT_THAT(prepare(text), HasSubstr("is not a record file")) << text;
    }
    EXPECT_THAT(get_error_message([] { prepare_record_file("/dev/null"); }), HasSubstr("not a regular file"));
}

TEST_F(Records, SeveralCpusRequireTheCpuOption) {
    const std::string generic(isa.generic_cpu);
    append_record(file, make_test_record(1, generic));
    append_record(file, make_test_record(2));
    EXPECT_THAT(get_error_message([&] { select_plan(layer); }), AllOf(HasSubstr("--cpu"), HasSubstr("custom-cpu")));
    EXPECT_EQ(select_plan(layer, {.cpu = generic}).kernel.plan, plans[1].plan);
}

TEST_F(Records, MalformedLinesAreReportedAndPreserved) {
    append_record(file, make_test_record(1));
    const auto format_with_field = [&](const char *key, const nlohmann::json &value) {
        nlohmann::json json = nlohmann::json::parse(read_file(file));
        json[key] = value;
        return json.dump() + "\r\n";
    };
    const std::string text = "\xEF\xBB\xBF" + format_with_field("note", "kept") + "\r\n" +
                             format_with_field("version", 2) + format_with_field("plan", "direct retired=1") +
                             format_with_field("threads", "one") + "{\"version\": 1, \"la";
    write_file(file, text);
    append_record(file, make_test_record(2));
    EXPECT_THAT(read_file(file), testing::StartsWith(text + "\n{"));
    EXPECT_EQ(read_records(file, warn).size(), 2U);
    EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("t.jsonl:3"), HasSubstr("version")), HasSubstr("retired"),
                                      HasSubstr("threads"), HasSubstr("t.jsonl:6")));
}

TEST_F(Records, QuantizedRelu6LayerIsSkipped) {
    Record record = make_test_record(0);
    record.layer = parse_layer("input=1x4x4x4 filters=4 kernel=1 weight_type=i8 input_type=u8 output_type=u8");
    record.layer.activation.kind = Activation::Kind::relu6;
    append_record(file, record);
    append_record(file, make_test_record(1));
    EXPECT_EQ(read_records(file, warn).size(), 1U);
    EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("t.jsonl:1"), HasSubstr("activation=clamp:0:L"))));
}

TEST_F(Records, IllegalPlanIsSkipped) {
    Layer direct_only = layer;
    direct_only.accuracy = Accuracy::direct;
    const Problem problem{direct_only, isa, get_cpu_by_name(isa.generic_cpu)};
    const auto illegal = std::ranges::find_if(plans, [&](const Candidate &candidate) {
        return get_error_message([&] { require_legal(problem, candidate.plan); }) != "no error";
    });
    ASSERT_NE(illegal, plans.end());
    append_record(file, {direct_only, "arm64-neon", "custom-cpu", 1, illegal->plan, 1, 1});
    EXPECT_EQ(select_plan(direct_only).source, PlanSource::estimate);
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("t.jsonl:1")));
}

TEST_F(Records, ConcurrentAppendsLoseNothing) {
    const std::vector<std::function<void()>> writers(2, [&] {
        for (int count = 0; count < 50; ++count) append_record(file, make_test_record(0));
    });
    run_in_parallel(writers);
    EXPECT_EQ(read_records(file, warn).size(), 100U);
    EXPECT_THAT(warnings, testing::IsEmpty());
}

TEST_F(Records, FailedAppendRestoresTheFileAndReportsTheRecord) {
    append_record(file, make_test_record(0));
    const std::string original = read_file(file);
    const std::string message = run_in_child([&] {
        std::signal(SIGXFSZ, SIG_IGN);
        rlimit original_limit{};
        getrlimit(RLIMIT_FSIZE, &original_limit);
        const rlimit small_limit{original.size() + 20, original_limit.rlim_max};
        setrlimit(RLIMIT_FSIZE, &small_limit);
        std::string error = get_error_message([&] { append_record(file, make_test_record(1)); });
        setrlimit(RLIMIT_FSIZE, &original_limit);
        return error;
    });
    EXPECT_THAT(message, AllOf(HasSubstr("cannot write"), HasSubstr(to_string(plans[1].plan))));
    EXPECT_EQ(read_file(file), original);
}

}  // namespace
}  // namespace convc
