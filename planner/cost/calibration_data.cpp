#include "planner/cost/calibration_data.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "support/error.h"

namespace convc {

CalibrationFile parse_calibration_file(std::string_view json) {
    const nlohmann::json document = nlohmann::json::parse(json);
    const std::span<const std::string_view> names = get_cost_constant_names();
    CalibrationFile file{
        document.at("cpu"), document.at("isa"), document.at("applies_to"), {std::vector(names.size(), 1.0)}};
    for (const auto &[name, value] : document.at("constants").items()) {
        const auto known = std::ranges::find(names, name);
        if (known == names.end()) throw_input_error("the cost model has no constant '{}'", name);
        file.calibration.values[known - names.begin()] = value;
    }
    return file;
}

std::string format_calibration_file(const CalibrationFile &file) {
    nlohmann::json document{{"cpu", file.cpu}, {"isa", file.isa}, {"applies_to", file.applies_to}};
    for (const auto [name, value] : std::views::zip(get_cost_constant_names(), file.calibration.values))
        document["constants"][name] = std::stod(fmt::format("{:.3g}", value));
    return document.dump(2) + "\n";
}

const Calibration &get_calibration(const Cpu &cpu, const Isa &isa) {
    static const auto files = get_embedded_calibration_texts() | std::views::transform(parse_calibration_file) |
                              std::ranges::to<std::vector>();
    const CalibrationFile *selected = nullptr;
    for (const CalibrationFile &file : files) {
        if (get_isa_by_name(file.isa).registers != isa.registers) continue;
        if (std::ranges::contains(file.applies_to, cpu.name)) return file.calibration;
        if (file.applies_to.empty()) selected = &file;
    }
    if (selected == nullptr)
        throw std::logic_error(fmt::format("no calibration covers {} with {}", cpu.name, isa.name));
    return selected->calibration;
}

}  // namespace convc
