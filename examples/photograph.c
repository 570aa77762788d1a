/* Embosses an RGB photograph with a 3x3 filter and a bias, as Keras's Conv2D(1, (3, 3)) would.

   ./convc generate 'input=1x?x?x3 filters=1 kernel=3 bias=true' --name emboss -o out
   cc examples/photograph.c -Iout out/libemboss.a -lpng -lpthread -ldl -lm -o out/photograph
   out/photograph examples/astronaut.png out/embossed.png */
#include <math.h>
#include <png.h>
#include <stdio.h>
#include <stdlib.h>

#include "emboss.h"

enum { KERNEL_SIZE = 3, CHANNELS = EMBOSS_INPUT_CHANNELS };

static void exit_with_error(const char *context, const char *message) {
    fprintf(stderr, "%s: %s\n", context, message);
    exit(1);
}

static void *allocate_or_exit(size_t bytes) {
    void *memory = malloc(bytes);
    if (!memory) exit_with_error("photograph", "out of memory");
    return memory;
}

static float *read_rgb_png(const char *path, int *height, int *width) {
    png_image image = {.version = PNG_IMAGE_VERSION};
    if (!png_image_begin_read_from_file(&image, path)) exit_with_error(path, image.message);
    image.format = PNG_FORMAT_RGB;
    const size_t count = (size_t)image.height * image.width * CHANNELS;
    png_byte *bytes = allocate_or_exit(count);
    const png_color background = {255, 255, 255};
    if (!png_image_finish_read(&image, &background, bytes, 0, nullptr)) exit_with_error(path, image.message);
    float *values = allocate_or_exit(count * sizeof *values);
    for (size_t i = 0; i < count; ++i) values[i] = bytes[i];
    free(bytes);
    *height = (int)image.height;
    *width = (int)image.width;
    return values;
}

static void write_grey_png(const char *path, const float *values, int height, int width) {
    const size_t count = (size_t)height * width;
    png_byte *bytes = allocate_or_exit(count);
    for (size_t i = 0; i < count; ++i) bytes[i] = (png_byte)lrintf(fminf(fmaxf(values[i], 0), 255));
    png_image image = {.version = PNG_IMAGE_VERSION, .width = width, .height = height, .format = PNG_FORMAT_GRAY};
    if (!png_image_write_to_file(&image, path, 0, bytes, 0, nullptr)) exit_with_error(path, image.message);
    free(bytes);
}

/* The maximum error against direct convolution in double, relative to the maximum sum of absolute products. */
static double compute_relative_error(const float *input, size_t height, size_t width, const float *weights, float bias,
                                     const float *output) {
    double error = 0, max_magnitude = 0;
    for (size_t y = 0; y + KERNEL_SIZE <= height; ++y) {
        for (size_t x = 0; x + KERNEL_SIZE <= width; ++x) {
            double sum = bias, magnitude = fabsf(bias);
            const float *weight = weights;
            for (size_t row = y; row < y + KERNEL_SIZE; ++row) {
                for (size_t i = x * CHANNELS; i < (x + KERNEL_SIZE) * CHANNELS; ++i) {
                    const double term = (double)input[row * width * CHANNELS + i] * *weight++;
                    sum += term;
                    magnitude += fabs(term);
                }
            }
            const double difference = fabs(*output++ - sum);
            error = isnan(difference) ? INFINITY : fmax(error, difference);
            max_magnitude = fmax(max_magnitude, magnitude);
        }
    }
    return error / max_magnitude;
}

int main(int argc, char **argv) {
    if (argc != 3) exit_with_error("usage", "photograph INPUT.png OUTPUT.png");
    int height = 0, width = 0;
    float *input = read_rgb_png(argv[1], &height, &width);
    const int output_height = emboss_output_height(height), output_width = emboss_output_width(width);
    if (output_height == 0 || output_width == 0) exit_with_error(argv[1], "the image is smaller than the 3x3 kernel");

    /* The diagonal gradient of luma, offset to mid-grey. The weight order is HWIO, as in Keras. */
    const float gradient[KERNEL_SIZE * KERNEL_SIZE] = {-1, -1, 0, -1, 0, 1, 0, 1, 1};
    const float luma[CHANNELS] = {0.299F, 0.587F, 0.114F}, bias = 128;
    float weights[EMBOSS_WEIGHT_COUNT];
    for (int i = 0; i < EMBOSS_WEIGHT_COUNT; ++i) weights[i] = gradient[i / CHANNELS] * luma[i % CHANNELS];

    void *packed = allocate_or_exit(EMBOSS_PACKED_BYTES);
    void *workspace = allocate_or_exit(emboss_workspace_bytes(height, width));
    float *output = allocate_or_exit(sizeof(float) * output_height * output_width);
    int status = emboss_pack(weights, &bias, packed);
    if (status == CONVC_OK) status = emboss_run(input, packed, output, workspace, height, width, nullptr);
    if (status != CONVC_OK) exit_with_error("emboss", convc_status_text(status));

    write_grey_png(argv[2], output, output_height, output_width);
    const double error = compute_relative_error(input, height, width, weights, bias, output);
    printf("wrote %s, %d x %d, on %s; relative error %.1e\n", argv[2], output_width, output_height, emboss_level(),
           error);
    free(output);
    free(workspace);
    free(packed);
    free(input);
    return error <= 1e-5 ? 0 : 1;
}
