// Timing loops, shared by the host commands and the on-device tuner.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace convc {

/// The time per call in the fastest of `batch_count` batches. A batch takes about `batch_seconds`, and at least one
/// call.
double measure_min_microseconds(const std::function<void()> &call, int batch_count = 7, double batch_seconds = 0.02);

/// The time of each call in microseconds, measured round-robin in batches of about `seconds`. Each measurement is
/// normalised by the median of its round, which cancels slow drift in the machine's speed.
std::vector<double> measure_interleaved(std::span<const std::function<void()>> calls, int round_count, double seconds);

/// Cold weights are timed by cycling through enough copies to overflow a cache of `evicted_cache_kib`. For warm
/// weights, pass 0.
size_t count_weight_copies(int64_t packed_bytes, int evicted_cache_kib);

inline constexpr int remeasurement_round_count = 9;
inline constexpr double interleaved_batch_seconds = 0.015;

struct Remeasurement {
    size_t best_index;
    std::vector<double> microseconds;  // of each call
};

/// Measures the calls interleaved. The last is the baseline, and is selected unless another is at least 1.5% faster.
Remeasurement remeasure_candidates(std::span<const std::function<void()>> calls);

}  // namespace convc
