// Checks libraries of the Halide generator `conv2d` against the reference. CMakeLists.txt defines their layers.
#include <HalideBuffer.h>
#include <gtest/gtest.h>

#include <string>

#include "direct_grouped.h"
#include "spec/check.h"
#include "spec/layer_text.h"
#include "winograd_dense.h"
#include "winograd_depthwise.h"

namespace convc {
namespace {

Halide::Runtime::Buffer<float> wrap_buffer(Buffer &buffer, auto... extents) {
    return Halide::Runtime::Buffer<float>(reinterpret_cast<float *>(buffer.data()), extents...);
}

void expect_matches_reference(decltype(direct_grouped) &convolve, const std::string &layer_text) {
    const Layer layer = parse_layer(layer_text + " bias=true");
    const Extents extents = layer.extents(Tensor::output);
    Operands operands = make_random_operands(layer);
    Buffer output = make_poisoned_tensor(layer, Tensor::output);
    const int status = convolve(
        wrap_buffer(operands.input, layer.channels, layer.columns.input, layer.rows.input, layer.batch),
        wrap_buffer(operands.weights, layer.filters, layer.group_channels(), layer.columns.kernel, layer.rows.kernel),
        wrap_buffer(operands.bias, layer.filters),
        wrap_buffer(output, extents.channels, extents.width, extents.height, extents.batch));
    ASSERT_EQ(status, halide_error_code_success);
    const Comparison comparison = compare(compute_reference(operands), output);
    EXPECT_TRUE(comparison.passed()) << comparison.first_mismatch;
}

TEST(Conv2dGenerator, DirectWithStrideDilationGroupsAndActivation) {
    expect_matches_reference(direct_grouped, DIRECT_GROUPED_LAYER);
}

TEST(Conv2dGenerator, WinogradWithPartialTiles) { expect_matches_reference(winograd_dense, WINOGRAD_DENSE_LAYER); }

TEST(Conv2dGenerator, WinogradWithStrideDilationGroupsAndActivation) {
    expect_matches_reference(winograd_depthwise, WINOGRAD_DEPTHWISE_LAYER);
}

}  // namespace
}  // namespace convc
