// Runs independent jobs, such as compilations, on all CPUs.
#pragma once

#include <functional>
#include <span>

namespace convc {

/// Runs `jobs` on one thread per CPU. After a job throws, no further job starts and the exception is rethrown.
void run_in_parallel(std::span<const std::function<void()>> jobs);

}  // namespace convc
