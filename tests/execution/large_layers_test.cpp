// Real kernels for layers at the documented limits. The tensors are lazily mapped zero pages, and only the first and
// the last blocks of the grid are computed, so a test touches little memory.
#include <sys/mman.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "execution/executor.h"
#include "spec/operands.h"
#include "tests/common/libraries.h"

namespace convc {
namespace {

/// A u8 tensor that reads as zero and occupies physical memory only where it is written.
class LazyTensor {
public:
    LazyTensor(const Layer &layer, Tensor tensor)
        : size_(compute_span(layer.layout, layer.extents(tensor), layer.strides(tensor))),
          address_(mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {}
    LazyTensor(const LazyTensor &) = delete;
    LazyTensor &operator=(const LazyTensor &) = delete;
    ~LazyTensor() {
        if (is_mapped()) munmap(address_, size_);
    }

    bool is_mapped() const { return address_ != MAP_FAILED; }
    uint8_t &front() const { return *static_cast<uint8_t *>(address_); }
    uint8_t &back() const { return (&front())[size_ - 1]; }

private:
    size_t size_;
    void *address_;
};

/// Restricts the spatial loops to their first or last iteration.
BlockLoops select_corner_blocks(BlockLoops nest, bool is_last) {
    nest.block_count = 1;
    for (BlockLoops::Loop &loop : nest.loops) {
        if (loop.coordinate != BlockLoops::channel_block) {
            if (is_last) loop.first += (loop.count - 1) * loop.step;
            loop.count = 1;
        }
        nest.block_count *= loop.count;
    }
    return nest;
}

struct LargeLayer {
    std::string name, text;
    /// For a first input of 10, a last input of 20, zeros between them, weights of 1 and a bias of 7.
    int expected_first_output = 17, expected_last_output = 27;
};

const std::vector<LargeLayer> large_layers = {
    {"MaxBatch", "input=268435456x1x1x1 filters=1 kernel=1"},
    {"MaxHeight", "input=1x268435456x3x1 filters=1 kernel=3 padding=same"},
    {"MaxWidth", "input=1x3x268435456x2 filters=7 kernel=3 padding=same"},
    {"MaxTransposedOutput", "input=1x1x134217728x1 filters=1 kernel=2 stride=2 transposed=true"},
    {"MaxPixelCount", "input=2x32767x32769x3 filters=5 kernel=3 padding=same"},
    {"MaxPixelCountPointwise", "input=2x32767x32769x1 filters=1 kernel=1"},
    {"MaxFlattenedRow", "input=1x16384x16384x1 filters=1 kernel=1"},
    {"AboveMaxFlattenedRow", "input=1x16385x16384x1 filters=1 kernel=1"},
    {"FlattenedRowAbove32Bits", "input=1x16384x16384x32 filters=32 kernel=1"},
    {"FlattenedRowAbove32BitsDepthwise", "input=1x16384x16384x12 filters=12 groups=12 kernel=1"},
    {"FlattenedRowAbove32BitsFewFilters", "input=1x16384x16384x12 filters=2 kernel=1"},
    {"FlattenedRowAbove32BitsNchw", "input=1x20x16384x16384 filters=20 kernel=1 layout=nchw"},
    {"MaxRowElements", "input=1x2x119304647x18 filters=18 groups=18 kernel=3 padding=same"},
    {"MaxRowElementsDense", "input=1x2x119304647x18 filters=18 kernel=3 padding=same"},
    {"MaxSpan", "input=2x1x1x1 filters=1 kernel=1 input_pitch=17592186044415x1x1 output_pitch=17592186044415x1x1"},
    {"MaxChannels", "input=1x1x2x1048576 filters=1 kernel=1"},
    {"MaxFilters", "input=1x1x2x1 filters=1048576 kernel=1"},
    {"MaxGroups", "input=1x1x2x1048576 filters=1048576 groups=1048576 kernel=1"},
    {"MaxPadding", "input=1x1x2x1 filters=1 kernel=1 padding=0,0,1048576,1048576 border=replicate"},
    {"MaxOutputPadding", "input=1x1x2x1 filters=1 kernel=1 transposed=true output_padding=0x1048576", 17, 7},
    {"MaxKernelWidth", "input=1x1x16385x1 filters=1 kernel=1x16384"},
    {"MaxKernelArea", "input=1x256x257x1 filters=1 kernel=256"},
    {"MaxStride", "input=1x4097x4097x1 filters=1 kernel=1 stride=4096"},
};

class LargeLayers : public testing::TestWithParam<LargeLayer> {};

TEST_P(LargeLayers, ComputeTheFirstAndLastOutput) {
    const Layer layer = parse_layer(GetParam().text + " bias=true input_type=u8 output_type=u8");
    const LazyTensor input(layer, Tensor::input), output(layer, Tensor::output);
    if (!input.is_mapped() || !output.is_mapped()) GTEST_SKIP() << "the address space is limited";
    input.front() = 10;
    input.back() = 20;

    const auto [problem, plan] = make_planned_layer("", layer).kernels.front();
    SCOPED_TRACE(to_string(plan));
    const std::shared_ptr<const Kernel> kernel = jit_compile(problem, plan);
    const std::vector<float> weights(layer.weight_count(), 1), bias(layer.filters, 7);
    std::vector<char> packed(kernel->shape.packed_bytes + cache_line_bytes),
        workspace(get_workspace_bytes(kernel->shape, 1));
    kernel->pack(weights.data(), bias.data(), nullptr, align_to_cache_line(packed.data()));

    CallShape call{};
    ASSERT_TRUE(resolve_call_shape(LoadedKernel(problem, kernel).get_descriptor().shape, {}, kernel->shape.grid, call));
    const BlockArguments arguments{&input.front(), nullptr, align_to_cache_line(packed.data()), &output.front(),
                                   call.sizes};
    for (const bool is_last : {false, true})
        run_tiles(*kernel, select_corner_blocks(call.loops, is_last), arguments, workspace.data(), nullptr, 1);
    EXPECT_EQ(output.front(), GetParam().expected_first_output);
    EXPECT_EQ(output.back(), GetParam().expected_last_output);
}

INSTANTIATE_TEST_SUITE_P(, LargeLayers, testing::ValuesIn(large_layers),
                         [](const auto &info) { return info.param.name; });

}  // namespace
}  // namespace convc
