#include "planner/records.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstring>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/file.h>
#include <unistd.h>

#include "spec/layer_text.h"
#include "support/cleanup.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace convc {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;
constexpr size_t max_file_bytes = 64 << 20, max_line_bytes = 1 << 16;
constexpr ptrdiff_t max_lines = 200000;

Record parse_record(std::string_view line) {
    if (line.size() > max_line_bytes)
        throw_input_error("it has {} bytes, above the limit of {}", line.size(), max_line_bytes);
    const Json json = Json::parse(line, nullptr, false);
    if (!json.is_object()) throw_input_error("it is not a JSON object");
    const auto get_field = [&](const char *name, bool (Json::*has_type)() const noexcept) -> const Json & {
        if (!json.contains(name) || !(json[name].*has_type)())
            throw_input_error("its \"{}\" is missing or of the wrong type", name);
        return json[name];
    };
    const auto get_string = [&](const char *name) { return get_field(name, &Json::is_string).get<std::string>(); };
    const auto get_number = [&](const char *name) { return get_field(name, &Json::is_number).get<double>(); };
    if (get_number("version") != format_version)
        throw_input_error("its version is {}, not {}", get_number("version"), format_version);
    const double threads = get_number("threads");
    if (threads < 1 || threads > INT32_MAX || threads != std::floor(threads))
        throw_input_error("its \"threads\" is {}, not a positive integer", threads);
    std::optional<bool> cold_weights;
    if (json.contains("cold_weights")) cold_weights = get_field("cold_weights", &Json::is_boolean).get<bool>();
    return {.layer = canonicalize_layer(parse_layer(get_string("layer"))),
            .target = get_string("target"),
            .cpu = get_string("cpu"),
            .thread_count = static_cast<int>(threads),
            .plan = parse_plan(get_string("plan")),
            .microseconds = get_number("microseconds"),
            .budget_seconds = get_number("budget"),
            .cold_weights = cold_weights};
}

std::string format_record(const Record &record) {
    Json json{{"version", format_version},
              {"layer", to_string(record.layer)},
              {"target", record.target},
              {"cpu", record.cpu},
              {"threads", record.thread_count},
              {"plan", to_string(record.plan)},
              {"microseconds", std::round(record.microseconds * 1000) / 1000},
              {"budget", record.budget_seconds}};
    if (record.cold_weights) json["cold_weights"] = *record.cold_weights;
    return json.dump();
}

/// PowerShell's > writes UTF-16, of which every line would otherwise be skipped as malformed.
void require_utf8(std::string_view text, std::string_view file_name) {
    if (text.starts_with("\xff\xfe")) throw_input_error("{} is UTF-16 text; save it as UTF-8", file_name);
}

/// Whether `text` is blank or has a line that is a record, even an outdated or truncated one.
bool is_record_file(std::string_view text) {
    constexpr std::string_view record_prefix = R"({"version":1,"layer":"input=)";
    std::string compact_text;  // without whitespace
    for (const std::string_view line : split_lines(text)) {
        std::string compact_line(line);
        std::erase_if(compact_line, [](char character) { return whitespace.contains(character); });
        if (compact_line.starts_with(record_prefix)) return true;
        const Json json = line.size() <= max_line_bytes ? Json::parse(line, nullptr, false) : Json();
        if (json.contains("version") && json.contains("layer") && json.contains("plan")) return true;
        compact_text += compact_line;
    }
    return record_prefix.starts_with(compact_text);
}

/// A file that is open for appending, under an exclusive advisory lock.
class LockedFile {
public:
    explicit LockedFile(const std::filesystem::path &path)
        : descriptor_(open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666)) {
        if (descriptor_ < 0) throw_input_error("cannot write {}: {}", path.string(), std::strerror(errno));
        flock(descriptor_, LOCK_EX);
    }
    LockedFile(const LockedFile &) = delete;
    LockedFile &operator=(const LockedFile &) = delete;
    ~LockedFile() { close(descriptor_); }

    /// Returns 0, or on failure restores the file's size and returns errno.
    int append_line(std::string line) const {
        const auto lock = defer_termination();
        const off_t size = lseek(descriptor_, 0, SEEK_END);
        char last = '\n';
        if (size > 0 && pread(descriptor_, &last, 1, size - 1) != 1) return errno;
        // An editor or a power failure may have left the last line unterminated.
        line = (last == '\n' ? "" : "\n") + line + "\n";
        if (write_all(line) && fsync(descriptor_) == 0) return 0;
        const int error_number = errno;
        return ftruncate(descriptor_, size) == 0 ? error_number : errno;
    }

private:
    bool write_all(std::string_view bytes) const {
        while (!bytes.empty()) {
            const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
            if (written < 0) return false;
            bytes.remove_prefix(written);
        }
        return true;
    }

    int descriptor_;
};

}  // namespace

Record make_record(const Problem &problem, const Plan &plan, double microseconds, double budget_seconds) {
    return {.layer = canonicalize_layer(problem.layer),
            .target = std::string(problem.isa.name),
            .cpu = std::string(problem.cpu.name),
            .thread_count = problem.threads,
            .plan = plan,
            .microseconds = microseconds,
            .budget_seconds = budget_seconds,
            .cold_weights = problem.cold_weights};
}

std::vector<Record> parse_records(std::string_view text, std::string_view file_name, const WarningHandler &warn) {
    require_utf8(text, file_name);
    if (std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r')) > max_lines)
        throw_input_error("{} exceeds the limit of {} lines", file_name, max_lines);
    std::vector<Record> records;
    int line_number = 0;
    for (const std::string_view line : split_lines(text)) {
        const std::string location = fmt::format("{}:{}", file_name, ++line_number);
        if (trim(line).empty()) continue;
        try {
            records.push_back(parse_record(line));
            records.back().source_location = location;
        } catch (const InputError &error) {
            warn(fmt::format("{}: skipping this record: {}", location, error.what()));
        }
    }
    return records;
}

std::vector<Record> read_records(const std::filesystem::path &file, const WarningHandler &warn) {
    return parse_records(read_file(file, max_file_bytes), file.string(), warn);
}

std::pair<std::string, std::string> format_record_around_time(const Record &record) {
    constexpr std::string_view key = "\"microseconds\":";
    const std::string text = format_record(record);
    const size_t time_offset = text.rfind(key) + key.size();
    return {text.substr(0, time_offset), text.substr(text.find(',', time_offset))};
}

void prepare_record_file(const std::filesystem::path &file) {
    if (std::error_code ignored; is_other(file, ignored))
        throw_input_error("--db: {} is not a regular file", file.string());
    const LockedFile locked(file);
    const std::string text = read_file(file, max_file_bytes);
    require_utf8(text, file.string());
    if (!is_record_file(text)) {
        throw_input_error(
            "--db: {} is not a record file, because no line of it is a tuning record; choose another path",
            file.string());
    }
}

void append_record(const std::filesystem::path &file, const Record &record) {
    const std::string line = format_record(record);
    try {
        const int error_number = LockedFile(file).append_line(line);
        if (error_number != 0) throw_input_error("cannot write {}: {}", file.string(), std::strerror(error_number));
    } catch (const InputError &error) {
        throw_input_error("{}. To keep this result, add the line yourself:\n{}", error.what(), line);
    }
}

}  // namespace convc
