#include "execution/timing.h"

#include <algorithm>
#include <chrono>

namespace convc {
namespace {

constexpr double max_improved_time_ratio = 0.985;  // relative to the baseline; a smaller speedup is noise

double compute_median(std::vector<double> values) {
    std::ranges::sort(values);
    return values[values.size() / 2];
}

}  // namespace

double measure_min_microseconds(const std::function<void()> &call, int batch_count, double batch_seconds) {
    const auto measure_seconds_per_call = [&](int call_count) {
        const auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < call_count; ++i) call();
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / call_count;
    };
    call();  // warm-up: page faults and cache fills
    const int call_count = std::max(1, static_cast<int>(batch_seconds / std::max(measure_seconds_per_call(1), 1e-7)));
    double min_seconds = measure_seconds_per_call(call_count);
    for (int batch = 1; batch < batch_count; ++batch)
        min_seconds = std::min(min_seconds, measure_seconds_per_call(call_count));
    return min_seconds * 1e6;
}

std::vector<double> measure_interleaved(std::span<const std::function<void()>> calls, int round_count, double seconds) {
    std::vector<std::vector<double>> relative_times(calls.size());
    std::vector<double> times(calls.size()), round_medians;
    for (int round = 0; round < round_count; ++round) {
        std::ranges::transform(calls, times.begin(),
                               [&](const auto &call) { return measure_min_microseconds(call, 1, seconds); });
        round_medians.push_back(compute_median(times));
        for (size_t index = 0; index < calls.size(); ++index)
            relative_times[index].push_back(times[index] / round_medians.back());
    }
    std::ranges::transform(relative_times, times.begin(), [&](const auto &samples) {
        return compute_median(samples) * std::ranges::min(round_medians);
    });
    return times;
}

size_t count_weight_copies(int64_t packed_bytes, int evicted_cache_kib) {
    return std::min<int64_t>(int64_t{3} * 1024 * evicted_cache_kib / packed_bytes + 1, 1024);
}

Remeasurement remeasure_candidates(std::span<const std::function<void()>> calls) {
    const std::vector<double> times = measure_interleaved(calls, remeasurement_round_count, interleaved_batch_seconds);
    const size_t fastest = std::ranges::min_element(times) - times.begin();
    return {times[fastest] > max_improved_time_ratio * times.back() ? calls.size() - 1 : fastest, times};
}

}  // namespace convc
