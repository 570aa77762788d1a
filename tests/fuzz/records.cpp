// Fuzzes the tuning record parser.
#include "planner/records.h"
#include "tests/fuzz/fuzz.h"

void convc::fuzz_input(std::string_view input) {
    const WarningHandler ignore = [](const std::string &) {};
    for (const Record &record : parse_records(input, "tuning.jsonl", ignore)) {
        check_invariant("a record round-trips through JSON", [&] {
            const auto [start, end] = format_record_around_time(record);
            const Record reparsed = parse_records(fmt::format("{}1{}", start, end), "tuning.jsonl", ignore).at(0);
            return reparsed.layer == record.layer && reparsed.target == record.target &&
                   reparsed.thread_count == record.thread_count && reparsed.plan == record.plan &&
                   reparsed.cold_weights == record.cold_weights;
        });
    }
}
