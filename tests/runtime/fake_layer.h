// A layer with a mock kernel that logs its calls, for testing the runtime without Halide.
#pragma once

#include <array>
#include <bit>
#include <cfenv>
#include <cstdint>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include "emit/descriptor.h"
#include "runtime/run.h"
#include "spec/layer_text.h"
#include "target/targets.h"

namespace convc {

using Block = std::array<int, 4>;     // image, row, column, output-channel block
using FpMode = std::pair<bool, int>;  // whether denormals are flushed to zero, and the rounding mode

/// Measures this thread's mode from the results of arithmetic.
inline FpMode detect_fp_mode() {
    const volatile float denormal = 1e-40F, one = 1, epsilon = 1e-10F;
    const volatile float product = denormal * one, sum = one + epsilon;
    return {std::bit_cast<uint32_t>(float{product}) == 0, sum > one ? FE_UPWARD : FE_TONEAREST};
}

struct CallLog {
    std::vector<Block> blocks;
    std::vector<int64_t> sizes;
    std::set<uintptr_t> workspaces;
    std::set<FpMode> fp_modes;
};
inline CallLog call_log;

inline constexpr int fake_packed_bytes = 100, fake_workspace_bytes = 5000;

inline int pack_fake_weights(const void *, const void *, const void *, void *packed) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(packed) % 64, 0);
    std::memset(packed, 1, fake_packed_bytes);
    call_log.fp_modes.insert(detect_fp_mode());
    return 0;
}

inline int compute_fake_block(const void *, const void *, const void *, void *, void *workspace, const int64_t *sizes,
                              int image, int row, int column, int channel_block) {
    std::memset(workspace, 2, fake_workspace_bytes);
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    call_log.blocks.push_back({image, row, column, channel_block});
    call_log.workspaces.insert(reinterpret_cast<uintptr_t>(workspace));
    call_log.sizes.assign(sizes, sizes + size_count);
    call_log.fp_modes.insert(detect_fp_mode());
    return 0;
}

/// The constructor clears `call_log` and packs zero weights. The mock kernel never accesses a tensor, so the tensor
/// pointers are unmapped addresses.
struct FakeLayer {
    explicit FakeLayer(std::string_view text, Grid grid = {1, 4, 4, 1}, int thread_count = 1, uint64_t tag = 7)
        : kernels{{get_runtime_isa_index(get_host_isa()),
                   tag,
                   {{grid, fake_packed_bytes, fake_workspace_bytes}, pack_fake_weights, compute_fake_block}}},
          layer(make_descriptor({parse_layer(text), {}, {}, thread_count}, kernels)), weights(layer.weight_count),
          bias_and_scale(layer.shape.filters), packed(get_packed_bytes(layer)), workspace(get_workspace_bytes(layer)) {
        call_log = {};
        EXPECT_EQ(pack(), CONVC_OK);
    }
    int pack() {
        return pack_layer(layer, weights.data(), bias_and_scale.data(), bias_and_scale.data(), packed.data());
    }
    int run(const DynamicSizes &sizes = {}, const convc_pool *pool = nullptr) {
        return run_layer(layer, input, residual, packed.data(), output, workspace.data(), &sizes, pool);
    }
    static float *make_address(uintptr_t index) { return std::bit_cast<float *>(index << 56); }

    std::vector<IsaKernel> kernels;
    Descriptor layer;
    std::vector<float> weights, bias_and_scale;
    std::vector<char> packed, workspace;
    float *input = make_address(1), *residual = make_address(2), *output = make_address(3);
};

}  // namespace convc
