// The cost model's constants for each microarchitecture. They are the JSON files in data/, which the build embeds.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schedules/cost/calibration.h"
#include "target/cpu.h"
#include "target/isa.h"

namespace convc {

struct CalibrationFile {
    /// The CPU model and the instruction set on which the constants were fitted.
    std::string cpu, isa;
    /// The CPU models that use them, with instruction sets of the same register count. An empty list matches all
    /// models that no other file names.
    std::vector<std::string> applies_to;
    Calibration calibration;
};

/// A constant that the file lacks is 1. An unknown one is an InputError.
CalibrationFile parse_calibration_file(std::string_view json);
std::string format_calibration_file(const CalibrationFile &file);

const Calibration &get_calibration(const Cpu &cpu, const Isa &isa);

/// The text of each file in data/. The build generates the definition.
std::span<const std::string_view> get_embedded_calibration_texts();

}  // namespace convc
