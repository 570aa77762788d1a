// Builds the on-device tuner: a static executable that checks and times candidate plans on another machine. Its source
// is in tuning/device/.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "emit/emitter.h"

namespace convc {

/// Returns up to `count - 1` alternatives to `baseline`, followed by `baseline`. It prefers alternatives with another
/// algorithm, then with another variant, then with other schedule parameters.
std::vector<PlannedKernel> select_device_candidates(const PlannedKernel &baseline, size_t count);

/// Kernels with the same problem and different plans. The last is the baseline.
struct PlannedTuningTask {
    std::string name;
    std::vector<PlannedKernel> kernels;
};

/// Writes the executable `options.name` to `options.directory`, and returns its path.
std::filesystem::path emit_device_program(std::span<const PlannedTuningTask> tasks, const LibraryOptions &options);

}  // namespace convc
