// Tuning records: append-only JSON Lines files of measured plans. docs/tuning.md specifies the format.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "planner/plan_text.h"
#include "schedules/common/problem.h"
#include "spec/layer.h"

namespace convc {

struct Record {
    Layer layer;  // in canonical form
    std::string target, cpu;
    int thread_count = 1;
    Plan plan;
    double microseconds = 0, budget_seconds = 0;
    std::optional<bool> cold_weights;  // a record without this field matches both cold and warm weights
    std::string source_location;       // "file:line", if the record was read from a file
};

Record make_record(const Problem &problem, const Plan &plan, double microseconds, double budget_seconds);

using WarningHandler = std::function<void(const std::string &message)>;

/// Returns the records in file order. A malformed or outdated line is skipped with a warning that gives its location.
std::vector<Record> parse_records(std::string_view text, std::string_view file_name, const WarningHandler &warn);
std::vector<Record> read_records(const std::filesystem::path &file, const WarningHandler &warn);

/// The text of a record before and after the value of "microseconds", for the on-device tuner to complete.
std::pair<std::string, std::string> format_record_around_time(const Record &record);

/// Creates `file` if it is missing. Throws an InputError if it is not writable, or is neither blank nor a record file.
void prepare_record_file(const std::filesystem::path &file);

/// Appends one line and flushes it to disk. Several processes may append concurrently. On failure the file is
/// unchanged, and the InputError includes the line so that the result is not lost.
void append_record(const std::filesystem::path &file, const Record &record);

}  // namespace convc
