// The ResNet-18 forward pass. The generated library provides every convolution, with its batch norm, residual addition
// and ReLU fused. This file implements the two pooling layers and the fully connected layer.
#include "network.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <fstream>
#include <memory>
#include <vector>

#include "resnet18.h"

namespace {

/// A layer's `run` function with its packed weights.
template <typename... Inputs>
struct Convolution {
    int (*run)(Inputs..., const void *packed, float *output, void *workspace, const convc_pool *pool);
    std::vector<std::byte> packed;
};
using PlainConvolution = Convolution<const float *>;
using ResidualConvolution = Convolution<const float *, const float *>;

#define LAYER(name, NAME)                                                                                              \
    {resnet18_##name##_run, pack_weights(resnet18_##name##_pack, resnet18_##name##_weights, resnet18_##name##_bias,    \
                                         RESNET18_##NAME##_PACKED_BYTES)}
#define BLOCK(name, NAME) LAYER(name##_conv1, NAME##_CONV1), LAYER(name##_conv2, NAME##_CONV2)

struct Block {
    PlainConvolution first;
    ResidualConvolution second;
    PlainConvolution shortcut = {};  // Set only in blocks that downsample by 2.
};

/// 3 x 3 max pooling with stride 2, on an input of 112 x 112 x 64.
void apply_max_pool(const float *input, float *output) {
    constexpr int size = 112, channels = 64;
    for (int y = 0; y < size; y += 2) {
        for (int x = 0; x < size; x += 2, output += channels) {
            std::array<float, channels> maxima{};  // The input follows a ReLU, so its minimum is 0.
            for (int row = std::max(y - 1, 0); row <= y + 1; ++row) {
                for (int column = std::max(x - 1, 0); column <= x + 1; ++column) {
                    const float *pixel = input + (row * size + column) * channels;
                    for (int i = 0; i < channels; ++i) maxima[i] = pixel[i] > maxima[i] ? pixel[i] : maxima[i];
                }
            }
            std::ranges::copy(maxima, output);
        }
    }
}

constexpr int feature_count = 512;

/// Global average pooling of a 7 x 7 x 512 input, then the fully connected layer.
/// `weights` contains one row of biases, then one row per feature.
void average_and_classify(const float *input, const float *weights, float *__restrict logits) {
    constexpr int pixel_count = 7 * 7;
    std::array<float, feature_count> means{};
    for (int pixel = 0; pixel < pixel_count; ++pixel) {
        for (int i = 0; i < feature_count; ++i) means[i] += input[pixel * feature_count + i] * (1.0F / pixel_count);
    }
    std::copy_n(weights, class_count, logits);
    for (const float mean : means) {
        weights += class_count;
        for (int i = 0; i < class_count; ++i) logits[i] += mean * weights[i];
    }
}

}  // namespace

struct Network {
    int status = CONVC_OK;  // The status of the first failed call.

    std::vector<std::byte> pack_weights(int (*function)(const float *, const float *, void *), const float *weights,
                                        const float *bias, size_t bytes) {
        std::vector<std::byte> packed(bytes);
        if (status == CONVC_OK) status = function(weights, bias, packed.data());
        return packed;
    }

    void run_layer(const auto &layer, float *output, auto... inputs) {
        if (status == CONVC_OK)
            status = layer.run(inputs..., layer.packed.data(), output, workspace.data(), pool.get());
    }

    PlainConvolution stem = LAYER(conv1, CONV1);
    std::array<Block, 8> blocks{{{BLOCK(layer1_0, LAYER1_0)},
                                 {BLOCK(layer1_1, LAYER1_1)},
                                 {BLOCK(layer2_0, LAYER2_0), LAYER(layer2_0_downsample_0, LAYER2_0_DOWNSAMPLE_0)},
                                 {BLOCK(layer2_1, LAYER2_1)},
                                 {BLOCK(layer3_0, LAYER3_0), LAYER(layer3_0_downsample_0, LAYER3_0_DOWNSAMPLE_0)},
                                 {BLOCK(layer3_1, LAYER3_1)},
                                 {BLOCK(layer4_0, LAYER4_0), LAYER(layer4_0_downsample_0, LAYER4_0_DOWNSAMPLE_0)},
                                 {BLOCK(layer4_1, LAYER4_1)}}};
    std::array<float, (1 + feature_count) * class_count> last_layer{};
    std::unique_ptr<convc_pool, void (*)(convc_pool *)> pool{nullptr, convc_pool_destroy};
    std::array<std::byte, RESNET18_MAX_WORKSPACE_BYTES> workspace{};
    // The kernels accept any alignment, but cache-line alignment is fastest.
    alignas(64) std::array<float, 112 * 112 * 64> branch{};
    alignas(64) std::array<float, 56 * 56 * 64> trunk{}, downsampled{};
};

Network *network_create(const char *last_layer_path, int thread_count) {
    auto network = std::make_unique<Network>();
    network->pool.reset(convc_pool_create(thread_count));
    std::ifstream file(last_layer_path, std::ios::binary);
    file.read(reinterpret_cast<char *>(network->last_layer.data()), sizeof network->last_layer);
    return file && network->status == CONVC_OK ? network.release() : nullptr;
}

void network_destroy(Network *network) { delete network; }

int network_run(Network *network, const float *image, float *logits) {
    float *trunk = network->trunk.data(), *downsampled = network->downsampled.data(), *branch = network->branch.data();
    network->status = CONVC_OK;
    network->run_layer(network->stem, branch, image);
    apply_max_pool(branch, trunk);
    for (const Block &block : network->blocks) {
        network->run_layer(block.first, branch, trunk);
        if (block.shortcut.run) {
            network->run_layer(block.shortcut, downsampled, trunk);
            std::swap(trunk, downsampled);
        }
        network->run_layer(block.second, trunk, branch, trunk);  // The output may alias the residual.
    }
    average_and_classify(trunk, network->last_layer.data(), logits);
    return network->status;
}
