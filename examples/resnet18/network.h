// The C interface of the ResNet-18 example, which classify.cpp links and check.py loads through ctypes.
#pragma once

constexpr int image_size = 224, class_count = 1000;

extern "C" {
struct Network;

/// Returns null if `last_layer_path` (last_layer.bin) cannot be read, or if the CPU does not support the target ISA.
Network *network_create(const char *last_layer_path, int thread_count);
void network_destroy(Network *network);

/// `image` is 224 x 224 x 3 and normalised. Returns 0, or the status of the first convolution that failed.
int network_run(Network *network, const float *image, float *logits);
}
