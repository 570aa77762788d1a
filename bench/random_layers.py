"""Prints a layer file of random convolutions, drawn from the classes that occur in networks and image processing.

The cost model is fitted to these layers, so that it models the CPU and does not overfit a benchmark's shapes.
"""

import argparse
import math
import random
from collections.abc import Callable
from itertools import cycle

LayerValues = dict[str, int | str]
CHANNEL_COUNTS = [
    16,
    24,
    32,
    40,
    48,
    58,
    64,
    72,
    80,
    96,
    116,
    128,
    144,
    160,
    192,
    256,
    320,
    384,
    512,
    640,
    768,
    1024,
    1536,
]


def sample_log_uniform(low: float, high: float) -> int:
    """Returns an integer from a log-uniform distribution over [low, high]."""
    return round(math.exp(random.uniform(math.log(low), math.log(high))))


def sample_channel_count(low: int, high: int) -> int:
    return random.choice([count for count in CHANNEL_COUNTS if low <= count <= high])


def sample_shape(size: int, channels: int, batch: int = 1) -> str:
    return f"{batch}x{size}x{random.choice([size, size, size * 4 // 3])}x{channels}"


def sample_feature_map(channels: int, low: float, high: float, batch: int = 1) -> str:
    """Returns a shape whose height times channel count is in [low, high], as networks keep it roughly constant."""
    return sample_shape(max(6, sample_log_uniform(low, high) // channels), channels, batch)


def sample_image_filter() -> LayerValues:
    channels = random.choice([1, 1, 3, 3, 4])
    groups = random.choice([1, channels])
    filters = channels if groups > 1 else random.choice([1, 1, 2, 3, 4, 8])
    kernel = random.choice([3, 3, 5, 7, 9, 11])
    return {
        "input": sample_shape(sample_log_uniform(200, 1200), channels),
        "filters": filters,
        "groups": groups,
        "kernel": kernel,
    }


def sample_stem() -> LayerValues:
    return {
        "input": sample_shape(sample_log_uniform(96, 400), random.choice([1, 3, 3, 4])),
        "filters": sample_channel_count(16, 96),
        "kernel": random.choice([3, 3, 5, 6, 7, 9]),
        "stride": random.choice([1, 2, 2]),
    }


def sample_dense() -> LayerValues:
    channels = sample_channel_count(32, 512)
    return {
        "input": sample_feature_map(channels, 2500, 6000),
        "filters": sample_channel_count(channels // 2, min(channels * 2, 512)),
        "kernel": 3,
    }


def sample_large_input() -> LayerValues:
    channels, batch = sample_channel_count(16, 192), random.choice([1, 1, 4])
    shape = sample_feature_map(channels, 6000 / batch, 12000 / batch, batch)
    return {"input": shape, "filters": sample_channel_count(channels // 2, channels * 3 // 2), "kernel": 3}


def sample_strided() -> LayerValues:
    return sample_dense() | random.choice([{"stride": 2}, {"stride": 2}, {"dilation": random.choice([2, 3, 4, 6])}])


def sample_large_kernel() -> LayerValues:
    channels = sample_channel_count(16, 192)
    return {
        "input": sample_feature_map(channels, 2000, 5000),
        "filters": sample_channel_count(16, 192),
        "kernel": random.choice(["5", "5", "7", "1x7", "7x1", "1x11", "3x9"]),
        "stride": random.choice([1, 1, 1, 2]),
    }


def sample_pointwise() -> LayerValues:
    channels = sample_channel_count(16, 1536)
    filters = sample_channel_count(channels // 6, channels * 6)
    shape = sample_feature_map(max(channels, filters), 4000, 16000).rpartition("x")[0]
    return {"input": f"{shape}x{channels}", "filters": filters, "kernel": 1, "stride": random.choice([1] * 7 + [2])}


def sample_depthwise() -> LayerValues:
    channels = sample_channel_count(16, 1024)
    return {
        "input": sample_shape(min(150, max(7, sample_log_uniform(3000, 11000) // channels)), channels),
        "filters": channels,
        "groups": channels,
        "kernel": random.choice([3, 3, 3, 5, 5, 7, 9]),
        "stride": random.choice([1, 1, 2]),
    }


def sample_low_channel_count() -> LayerValues:
    if random.random() < 0.5:
        group_channels, groups = random.choice([2, 4, 8, 8, 16, 24]), random.choice([6, 11, 16, 32])
        shape = sample_feature_map(group_channels * groups, 2500, 8000)
        return {"input": shape, "filters": group_channels * groups, "groups": groups, "kernel": 3}
    shape = sample_shape(sample_log_uniform(64, 300), sample_channel_count(16, 96))
    return {"input": shape, "filters": random.choice([1, 2, 3, 4]), "kernel": random.choice([1, 3, 3, 5])}


def sample_small() -> LayerValues:
    return {
        "input": sample_shape(sample_log_uniform(8, 40), random.choice([1, 3, 6, 8, 16, 20, 32])),
        "filters": random.choice([6, 8, 10, 16, 32, 50, 64]),
        "kernel": random.choice([3, 3, 5]),
        "stride": random.choice([1, 1, 1, 2]),
    }


LAYER_SAMPLERS: dict[str, Callable[[], LayerValues]] = {
    "image_filter": sample_image_filter,
    "stem": sample_stem,
    "dense": sample_dense,
    "large": sample_large_input,
    "strided": sample_strided,
    "large_kernel": sample_large_kernel,
    "pointwise": sample_pointwise,
    "depthwise": sample_depthwise,
    "low_channel": sample_low_channel_count,
    "small": sample_small,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--words", default="", help="key=value pairs to append to every layer, such as 'weight_type=bf16'"
    )
    arguments = parser.parse_args()
    random.seed(arguments.seed)
    for index, (class_name, sample_layer) in zip(range(arguments.count), cycle(LAYER_SAMPLERS.items())):
        layer = sample_layer()
        if "layout=nchw" in arguments.words:
            batch, height, width, channels = str(layer["input"]).split("x")
            layer["input"] = f"{batch}x{channels}x{height}x{width}"
        pairs = " ".join(f"{key}={value}" for key, value in layer.items())
        print(f"{class_name}_{index} {pairs} padding=same bias=true activation=relu {arguments.words}".rstrip())


if __name__ == "__main__":
    main()
