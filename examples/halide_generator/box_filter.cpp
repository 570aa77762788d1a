// Calls a library of the Halide generator `conv2d`. With inputs and weights of 1, an output counts the inputs in its
// window.
//
//     cmake --build build --target box_filter && build/bin/box_filter
#include <HalideBuffer.h>

#include <cstdlib>
#include <print>

#include "conv3x3.h"

int main() {  // NOLINT(bugprone-exception-escape)
    // Halide lists the innermost dimension first, so NHWC is (c, w, h, n) and HWIO is (o, i, w, h).
    Halide::Runtime::Buffer<float, 4> input(8, 16, 16, 1), weights(16, 8, 3, 3), output(16, 16, 16, 1);
    Halide::Runtime::Buffer<float, 1> bias(16);
    input.fill(1.0F);
    weights.fill(1.0F);
    bias.fill(0.0F);
    if (conv3x3(input, weights, bias, output) != halide_error_code_success) return EXIT_FAILURE;

    const float corner = output(0, 0, 0, 0), interior = output(0, 8, 8, 0);
    std::println("corner: {}, interior: {}", corner, interior);
    return corner == 2 * 2 * 8 && interior == 3 * 3 * 8 ? EXIT_SUCCESS : EXIT_FAILURE;
}
