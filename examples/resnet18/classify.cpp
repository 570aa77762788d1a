// Prints the top-5 ImageNet predictions for an image. examples/resnet18/run builds and runs this program.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <memory>
#include <string>
#include <vector>

#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>

#include "network.h"

namespace {

/// Returns the centre crop, resized and normalised as in training, or an empty vector if `path` cannot be decoded.
std::vector<float> read_image(const char *path) {
    int width = 0, height = 0;
    const std::unique_ptr<stbi_uc, void (*)(void *)> pixels(stbi_load(path, &width, &height, nullptr, 3),
                                                            stbi_image_free);
    if (!pixels) return {};
    const int crop_size = std::max(1, std::min(width, height) * 95 / 100);
    std::vector<stbi_uc> resized(size_t{image_size} * image_size * 3);
    stbir_resize_uint8(pixels.get() + ((height - crop_size) / 2 * width + (width - crop_size) / 2) * 3, crop_size,
                       crop_size, width * 3, resized.data(), image_size, image_size, 0, 3);
    constexpr std::array mean{0.485F, 0.456F, 0.406F}, standard_deviation{0.229F, 0.224F, 0.225F};
    std::vector<float> image(resized.size());
    for (size_t i = 0; i < image.size(); ++i)
        image[i] = (resized[i] / 255.0F - mean[i % 3]) / standard_deviation[i % 3];
    return image;
}

void print_top5_classes(const std::array<float, class_count> &logits, const std::string &labels_path) {
    std::ifstream labels(labels_path);
    std::vector<std::pair<double, std::string>> scores;
    double total = 0;
    for (const double logit : logits) {
        std::getline(labels, scores.emplace_back(std::exp(logit), "").second);
        total += scores.back().first;
    }
    std::ranges::sort(scores, std::greater<>());
    for (int i = 0; i < 5; ++i) std::printf("%5.1f%%  %s\n", 100 * scores[i].first / total, scores[i].second.c_str());
}

int report_error(const std::string &message) {
    std::fprintf(stderr, "classify: %s\n", message.c_str());
    return 1;
}

}  // namespace

int main(int argc, char **argv) {
    if (argc != 3) return report_error("usage: classify MODEL_DIRECTORY PHOTOGRAPH");
    const std::string model_directory = argv[1];
    const std::vector<float> image = read_image(argv[2]);
    if (image.empty()) return report_error(std::string(argv[2]) + ": " + stbi_failure_reason());
    const std::unique_ptr<Network, void (*)(Network *)> network(
        network_create((model_directory + "/last_layer.bin").c_str(), 1), network_destroy);
    if (!network) return report_error("cannot load the network from " + model_directory);
    std::array<float, class_count> logits{};
    if (network_run(network.get(), image.data(), logits.data()) != 0) return report_error("a convolution failed");
    print_top5_classes(logits, model_directory + "/labels.txt");
    return 0;
}
