#include "tests/common/ill_conditioned.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>

#include "spec/reference.h"

namespace convc {
namespace {

double draw_uniform(Rng &rng) { return (rng.uniform_int(0, (1 << 24) - 1) + 0.5) / (1 << 24); }

double draw_cauchy(Rng &rng) { return std::tan(std::numbers::pi * (draw_uniform(rng) - 0.5)); }

/// Replaces each input element by `change(pixel, channel, value)`.
void change_input(Operands &operands, const std::function<double(const Pixel &, int, double)> &change) {
    const Extents extents = operands.layer.extents(Tensor::input);
    const Strides strides = operands.layer.strides(Tensor::input);
    for (int image = 0; image < extents.batch; ++image)
        for (int row = 0; row < extents.height; ++row)
            for (int column = 0; column < extents.width; ++column)
                for (int channel = 0; channel < extents.channels; ++channel) {
                    const Pixel pixel{image, row, column};
                    const int64_t offset = get_offset(strides, pixel, channel);
                    operands.input.set(offset, change(pixel, channel, operands.input.get(offset)));
                }
}

struct WeightPosition {
    int64_t row, column, offset_of_first_channel;
};

void change_weights(Operands &operands, const std::function<double(const WeightPosition &, double)> &change) {
    const Layer &layer = operands.layer;
    const WeightStrides strides = layer.weight_strides();
    const int64_t channel_stride = layer.transposed ? strides.o : strides.i;
    for (int64_t index = 0; index < operands.weights.count(); ++index) {
        const WeightPosition position{index / strides.row % layer.rows.kernel,
                                      index / strides.column % layer.columns.kernel,
                                      index - index / channel_stride % layer.group_channels() * channel_stride};
        operands.weights.set(index, change(position, operands.weights.get(index)));
    }
}

/// On both sides of the threshold for an outlier, which is 1e6 times the median.
double draw_large_value(Rng &rng) { return rng.pick({-99.0, -9999.0, 1e5, 3e7, -1e30}); }

Pixel draw_pixel(const Operands &operands, Rng &rng) {
    const auto draw_index = [&](int size) {
        return rng.one_in(2) ? rng.pick({0, size - 1}) : rng.uniform_int(0, size - 1);
    };
    return {draw_index(operands.layer.batch), draw_index(operands.layer.rows.input),
            draw_index(operands.layer.columns.input)};
}

void add_large_line(Operands &operands, Rng &rng) {
    const Pixel line = draw_pixel(operands, rng);
    const double large = draw_large_value(rng);
    const bool is_row = rng.one_in(2);
    change_input(operands, [&](const Pixel &pixel, int, double value) {
        return (is_row ? pixel.row == line.row : pixel.column == line.column) ? large : value;
    });
}

void add_large_region(Operands &operands, Rng &rng) {
    const int row_count = operands.layer.rows.input / 2, column_count = operands.layer.columns.input / 2;
    const double large = draw_large_value(rng);
    change_input(operands, [&](const Pixel &pixel, int, double value) {
        return pixel.row < row_count && pixel.column < column_count ? large : value;
    });
}

void add_large_element(Operands &operands, Rng &rng) {
    const int64_t offset = get_offset(operands.layer.strides(Tensor::input), draw_pixel(operands, rng),
                                      rng.uniform_int(0, operands.layer.channels - 1));
    operands.input.set(offset, rng.one_in(2) ? draw_large_value(rng) : std::pow(10, 4 * draw_uniform(rng)));
}

void scale_one_channel(Operands &operands, Rng &rng) {
    const int large_channel = rng.uniform_int(0, operands.layer.channels - 1);
    const double scale = std::pow(10, 3 * draw_uniform(rng));
    change_input(operands, [&](const Pixel &, int channel, double value) {
        return channel == large_channel ? value * scale : value;
    });
}

void make_sparse(Operands &operands, Rng &rng) {
    const double threshold = 3 * draw_uniform(rng);
    change_input(operands, [&](const Pixel &, int, double) { return std::max(draw_normal(rng) - threshold, 0.0); });
}

void scale_images(Operands &operands, Rng &rng) {
    std::vector<double> scales(operands.layer.batch);
    for (double &scale : scales) scale = rng.pick({1e-33, 1e-20, 1e-6, 1.0, 1e6, 1e12, 1e20});
    change_input(operands, [&](const Pixel &pixel, int, double value) { return value * scales[pixel.image]; });
}

void repeat_first_channel(Operands &operands, Rng & /*rng*/) {
    double first = 0;
    change_input(operands,
                 [&](const Pixel &, int channel, double value) { return first = channel == 0 ? value : first; });
}

constexpr auto input_distributions = std::to_array<Distribution>({
    {"uniform input", [](Operands &, Rng &) {}},
    {"a large row or column", add_large_line},
    {"a large region", add_large_region},
    {"one large element", add_large_element},
    {"one large channel", scale_one_channel},
    {"sparse input", make_sparse},
    {"a scale for each image", scale_images},
    {"equal channels", repeat_first_channel},
    {"heavy-tailed input",
     [](Operands &operands, Rng &rng) {
         change_input(operands, [&](const Pixel &, int, double) { return draw_cauchy(rng); });
     }},
    {"a large offset",
     [](Operands &operands, Rng &) {
         change_input(operands, [](const Pixel &, int, double value) { return value + 1000; });
     }},
    {"a checkerboard",
     [](Operands &operands, Rng &) {
         change_input(operands, [](const Pixel &pixel, int, double value) {
             return (2 + value) * ((pixel.row + pixel.column) % 2 == 0 ? 1 : -1);
         });
     }},
});

void keep_one_tap(Operands &operands, Rng &rng) {
    const int row = rng.uniform_int(0, operands.layer.rows.kernel - 1),
              column = rng.uniform_int(0, operands.layer.columns.kernel - 1);
    change_weights(operands, [&](const WeightPosition &position, double value) {
        return position.row == row && position.column == column ? value : 0;
    });
}

void zero_last_taps(Operands &operands, Rng & /*rng*/) {
    const int row_count = (operands.layer.rows.kernel + 1) / 2, column_count = (operands.layer.columns.kernel + 1) / 2;
    change_weights(operands, [&](const WeightPosition &position, double value) {
        return position.row < row_count && position.column < column_count ? value : 0;
    });
}

void prune_weights(Operands &operands, Rng &rng) {
    const int period = rng.pick({2, 10, 100});
    change_weights(operands, [&](const WeightPosition &, double value) { return rng.one_in(period) ? value : 0; });
}

constexpr auto weight_distributions = std::to_array<Distribution>({
    {"uniform weights", [](Operands &, Rng &) {}},
    {"one nonzero tap", keep_one_tap},
    {"zeros in the last taps", zero_last_taps},
    {"pruned weights", prune_weights},
    {"heavy-tailed weights",
     [](Operands &operands, Rng &rng) {
         change_weights(operands, [&](const WeightPosition &, double value) { return value * draw_cauchy(rng); });
     }},
    {"positive weights",
     [](Operands &operands, Rng &) {
         change_weights(operands, [](const WeightPosition &, double value) { return std::abs(value); });
     }},
    {"equal weights in all channels",
     [](Operands &operands, Rng &) {
         change_weights(operands, [&](const WeightPosition &position, double) {
             return operands.weights.get(position.offset_of_first_channel);
         });
     }},
});

}  // namespace

std::span<const Distribution> get_input_distributions() { return input_distributions; }

std::span<const Distribution> get_weight_distributions() { return weight_distributions; }

/// By the Box-Muller transform.
double draw_normal(Rng &rng) {
    const double radius = std::sqrt(-2 * std::log(draw_uniform(rng)));
    return radius * std::cos(2 * std::numbers::pi * draw_uniform(rng));
}

}  // namespace convc
