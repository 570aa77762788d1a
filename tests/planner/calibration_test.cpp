// The cost model's constants are complete, and select plans close to the fastest recorded ones. No test reads a clock.
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include <gtest/gtest.h>

#include "planner/cost/calibration_data.h"
#include "planner/cost/timings.h"
#include "spec/layer_text.h"
#include "support/files.h"

namespace convc {
namespace {

TEST(Calibration, EveryFileHasEveryConstant) {
    for (const std::string_view text : get_embedded_calibration_texts())
        EXPECT_EQ(nlohmann::json::parse(format_calibration_file(parse_calibration_file(text))),
                  nlohmann::json::parse(text));
}

TEST(Calibration, CoversEveryCpuAndIsa) {
    for (const Cpu &cpu : get_all_cpus())
        for (const Isa &isa : get_all_isas()) EXPECT_NO_THROW(get_calibration(cpu, isa)) << cpu.name << " " << isa.name;
}

TEST(Calibration, SelectedPlansAreCloseToFastestRecorded) {
    constexpr double max_mean_regret = 1.05, max_regret = 1.35;
    constexpr std::string_view suffix = ".timings.txt";
    int file_count = 0;
    for (const auto &entry : std::filesystem::directory_iterator(CONVC_SOURCE_DIR "/planner/cost/data")) {
        const std::string path = entry.path();
        if (!path.ends_with(suffix)) continue;
        ++file_count;
        const CalibrationFile file =
            parse_calibration_file(read_file(path.substr(0, path.size() - suffix.size()) + ".json"));
        const Cpu &cpu = get_cpu_by_name(file.cpu);
        const Isa &isa = get_isa_by_name(file.isa);
        const std::vector<LayerTimings> layers = parse_timings(read_file(path), cpu, isa);
        double log_sum = 0;
        for (const LayerTimings &timings : layers) {
            const double regret = compute_regret(timings, estimate_timed_plans(timings, get_calibration(cpu, isa)));
            EXPECT_LE(regret, max_regret) << path << ": " << to_string(timings.problem.layer);
            log_sum += std::log(regret);
        }
        EXPECT_LE(std::exp(log_sum / static_cast<double>(layers.size())), max_mean_regret) << path;
    }
    EXPECT_GT(file_count, 0);
}

}  // namespace
}  // namespace convc
