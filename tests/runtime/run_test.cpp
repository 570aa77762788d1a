// The argument checks and the dispatch of pack_layer and run_layer.
#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include "tests/runtime/fake_layer.h"

namespace convc {
namespace {

int get_unsupported_isa_index() {
    return get_runtime_isa_index(get_isa_by_name(get_host_isa().arch == "arm64" ? "x86-64-sse4" : "arm64-neon"));
}

TEST(Status, ReportsNullPointers) {
    FakeLayer fake("input=1x4x4x1 filters=1 kernel=1 bias=true residual=true");
    for (int null_index = 0; null_index < 5; ++null_index) {
        void *arguments[] = {fake.input, fake.residual, fake.packed.data(), fake.output, fake.workspace.data()};
        arguments[null_index] = nullptr;
        EXPECT_EQ(run_layer(fake.layer, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], nullptr,
                            nullptr),
                  CONVC_NULL_POINTER);
    }
    for (int null_index = 0; null_index < 3; ++null_index) {
        void *arguments[] = {fake.weights.data(), fake.bias_and_scale.data(), fake.packed.data()};
        arguments[null_index] = nullptr;
        EXPECT_EQ(pack_layer(fake.layer, arguments[0], arguments[1], nullptr, arguments[2]), CONVC_NULL_POINTER);
    }
    const convc_pool empty{};
    EXPECT_EQ(fake.run({}, &empty), CONVC_NULL_POINTER);
}

TEST(Status, AllowsANullScaleOnlyForI32Output) {
    for (const auto &[type, status] : {std::pair{"i32", CONVC_OK}, std::pair{"f32", CONVC_NULL_POINTER}}) {
        FakeLayer fake(std::string("input=1x4x4x1 filters=1 kernel=1 weight_type=i8 input_type=u8 output_type=") +
                       type);
        EXPECT_EQ(pack_layer(fake.layer, fake.weights.data(), nullptr, nullptr, fake.packed.data()), status) << type;
    }
}

TEST(Status, ReportsForeignMovedOrUninitializedPackedWeights) {
    FakeLayer fake("input=1x4x4x1 filters=1 kernel=1"), other("input=1x4x4x1 filters=1 kernel=1", {1, 4, 4, 1}, 1, 8);
    std::swap(fake.packed, other.packed);
    EXPECT_EQ(fake.run(), CONVC_BAD_PACKED);
    std::swap(fake.packed, other.packed);
    EXPECT_EQ(fake.run(), CONVC_OK);

    fake.packed.reserve(fake.packed.size() + 64);
    ASSERT_EQ(fake.pack(), CONVC_OK);
    fake.packed.insert(fake.packed.begin(), 64, 0);  // moves the data and preserves its alignment
    EXPECT_EQ(run_layer(fake.layer, fake.input, nullptr, fake.packed.data() + 64, fake.output, fake.workspace.data(),
                        nullptr, nullptr),
              CONVC_BAD_PACKED);
    std::ranges::fill(fake.packed, 0);
    EXPECT_EQ(fake.run(), CONVC_BAD_PACKED);
}

TEST(Status, HasADistinctTextForEachCode) {
    std::set<std::string> texts;
    for (int status = -1; status <= CONVC_OVERLAP; ++status) texts.insert(convc_status_text(status));
    EXPECT_EQ(texts.size(), CONVC_OVERLAP + 2);
}

TEST(Dispatch, SelectsTheNewestSupportedIsa) {
    FakeLayer fake("input=1x4x4x1 filters=1 kernel=1");
    const IsaKernel supported = fake.kernels[0], unsupported{get_unsupported_isa_index(), 9, supported.kernel};
    const std::vector<IsaKernel> kernels = {{supported.isa, 8, supported.kernel}, supported, unsupported};
    fake.layer.kernels = kernels.data();
    fake.layer.kernel_count = 3;
    EXPECT_EQ(select_kernel(fake.layer), &kernels[1]);
    fake.layer.kernel_count = 1;
    EXPECT_EQ(fake.run(), CONVC_BAD_PACKED);
    fake.layer.kernels = &unsupported;
    EXPECT_EQ(fake.pack(), CONVC_UNSUPPORTED_CPU);
    EXPECT_EQ(fake.run(), CONVC_UNSUPPORTED_CPU);
}

TEST(Overlap, AllowsTheOutputToAliasOnlyTheResidual) {
    FakeLayer fake("input=1x4x4x2 filters=2 kernel=1 residual=true");
    const auto run_into = [&](void *output) {
        fake.output = static_cast<float *>(output);
        return fake.run();
    };
    EXPECT_EQ(run_into(fake.residual), CONVC_OK);
    EXPECT_EQ(run_into(fake.input + 32), CONVC_OK);
    EXPECT_EQ(run_into(fake.input - 32), CONVC_OK);
    for (void *address : std::vector<void *>{fake.input, fake.input + 31, fake.input - 31, fake.residual + 1,
                                             fake.workspace.data(), &fake.packed[fake.packed.size() - 100]})
        EXPECT_EQ(run_into(address), CONVC_OVERLAP);
    EXPECT_EQ(pack_layer(fake.layer, fake.packed.data(), nullptr, nullptr, fake.packed.data()), CONVC_OVERLAP);

    FakeLayer pitched("input=1x4x4x2 filters=2 kernel=1 residual=true output_pitch=3");
    pitched.output = pitched.residual;
    EXPECT_EQ(pitched.run(), CONVC_OVERLAP);
}

TEST(Overlap, AllowsDisjointChannelSlicesOfOneTensor) {
    FakeLayer fake("input=2x4x4x5 filters=3 kernel=3 padding=same input_pitch=8 output_pitch=8");
    for (const int offset : {-4, -3, 0, 4, 5, 6}) {
        fake.output = fake.input + offset;
        EXPECT_EQ(fake.run(), offset == -3 || offset == 5 ? CONVC_OK : CONVC_OVERLAP) << offset;
    }
}

TEST(Overlap, AllowsDisjointCropsOfOneImage) {
    FakeLayer fake("input=1x6x10x3 filters=3 kernel=3 input_pitch=100x3 output_pitch=100x3");
    for (const int offset : {29, 30, 176, 177}) {
        fake.output = fake.input + offset;
        EXPECT_EQ(fake.run(), offset == 30 || offset == 176 ? CONVC_OK : CONVC_OVERLAP) << offset;
    }
}

}  // namespace
}  // namespace convc
