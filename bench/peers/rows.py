"""Defines the comparisons that compare.py runs: each one's layers, baselines and target speedup."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from layer import Layer


class Candidate(NamedTuple):
    library: str
    layer: Layer


Candidates = dict[str, Candidate]  # By column title. "convc" is the kernel under test, and the others are baselines.
Times = dict[str, float]  # Microseconds, by column title.


def compute_speedup(times: Times) -> float:
    """Returns the fastest baseline's time divided by convc's."""
    return min(time for title, time in times.items() if title != "convc") / times["convc"]


def compute_speedup_relative_to_relu(times: Times) -> float:
    """Returns the speedup over oneDNN, divided by the speedup for the same layer with only a ReLU epilogue."""
    return times["onednn"] / times["convc"] / (times["onednn relu"] / times["convc relu"])


@dataclass
class Comparison:
    name: str
    description: str
    layer_pattern: str  # A regular expression that must match at the start of a layer's name.
    make_candidates: Callable[[Layer], Candidates]
    target_geomean: float | None = None
    min_speedup: float | None = None  # The target for every single layer.
    compute_ratio: Callable[[Times], float] = compute_speedup


def compare_with_libraries(
    *libraries: str, convert: Callable[[Layer], Layer] = lambda layer: layer
) -> Callable[[Layer], Candidates]:
    return lambda layer: {library: Candidate(library, convert(layer)) for library in ("convc", *libraries)}


def compare_convc_kernels(layer: Layer, baseline_title: str, baseline: Layer) -> Candidates:
    return {"convc": Candidate("convc", layer), baseline_title: Candidate("convc", baseline)}


def compare_with_nhwc(layer: Layer) -> Candidates:
    nhwc_layer = layer.replace_keys(layout="", input=f"{layer.n}x{layer.h}x{layer.w}x{layer.c}")
    return compare_convc_kernels(layer, "nhwc", nhwc_layer)


def compare_with_zero_padding(layer: Layer) -> Candidates:
    return compare_convc_kernels(layer, "zero", layer.replace_keys(border=""))


def compare_with_f32_tensors(layer: Layer) -> Candidates:
    return compare_convc_kernels(layer, "f32", layer.replace_keys(input_type="", output_type=""))


def compare_with_f32_weights(layer: Layer) -> Candidates:
    return compare_convc_kernels(layer.replace_keys(weight_type="bf16"), "f32", layer)


def compare_with_contiguous_tensors(layer: Layer) -> Candidates:
    strided_layer = replace(layer, dynamic_keys=("input_pitch", "output_pitch") if "_mat_" in layer.name else ())
    return compare_convc_kernels(strided_layer, "dense", layer.replace_keys(input_pitch="", output_pitch=""))


def compare_with_static_shape(layer: Layer) -> Candidates:
    return compare_convc_kernels(replace(layer, dynamic_keys=("input",)), "fixed", layer)


def compare_with_relu(layer: Layer) -> Candidates:
    make_candidates = compare_with_libraries("onednn")
    relu_candidates = make_candidates(layer.replace_keys(activation="relu", residual=""))
    return make_candidates(layer) | {f"{title} relu": candidate for title, candidate in relu_candidates.items()}


def convert_to_i8(layer: Layer) -> Layer:
    """Follows common quantisers: after relu or relu6 the output zero point is 0, and saturation is the upper clamp."""
    activation, zero_point = ("", "128") if layer.activation == "none" else ("relu", "")
    return layer.replace_keys(
        weight_type="i8", input_type="u8", output_type="u8", activation=activation, output_zero=zero_point
    )


def convert_to_bf16(layer: Layer) -> Layer:
    return layer.replace_keys(weight_type="bf16", input_type="bf16", output_type="bf16")


def convert_slowdown_to_ratio(percent: int) -> float:
    return 100 / (100 + percent)


def make_epilogue_comparison(name: str) -> Comparison:
    description = "speedup over oneDNN, relative to the speedup with relu"
    return Comparison(
        name, description, f"{name}_", compare_with_relu, 0.9, compute_ratio=compute_speedup_relative_to_relu
    )


FEATURES = [
    Comparison(
        "nchw", "over the faster baseline, all in NCHW", "nchw_", compare_with_libraries("onednn", "onnxruntime"), 2.5
    ),
    Comparison("nchw_dense", "over convc in NHWC", "nchw_dense_", compare_with_nhwc, convert_slowdown_to_ratio(20)),
    Comparison(
        "border", "over convc with border=zero", "border_", compare_with_zero_padding, convert_slowdown_to_ratio(5)
    ),
    Comparison("image", "integer images, over filter2D", "image_", compare_with_libraries("opencv"), 3),
    Comparison("half", "f16 and bf16 tensors, over convc in f32", "half_", compare_with_f32_tensors, 1),
    make_epilogue_comparison("residual"),
    make_epilogue_comparison("smooth"),
    Comparison(
        "transposed", "over the faster baseline", "transposed_", compare_with_libraries("onednn", "onnxruntime"), 2
    ),
    Comparison(
        "pitch",
        "over convc with contiguous tensors",
        "pitch_",
        compare_with_contiguous_tensors,
        convert_slowdown_to_ratio(5),
    ),
    Comparison(
        "anysize",
        "dynamic shapes, over convc with a static shape",
        "anysize_",
        compare_with_static_shape,
        convert_slowdown_to_ratio(10),
    ),
]
I8 = [
    Comparison(
        "i8",
        "over the faster baseline",
        "",
        compare_with_libraries("onednn", "xnnpack", convert=convert_to_i8),
        1.5,
        min_speedup=0.9,
    )
]
BF16 = [
    Comparison(
        "bf16",
        "bf16 weights and tensors, over oneDNN",
        "",
        compare_with_libraries("onednn", convert=convert_to_bf16),
        1.5,
    ),
    Comparison(
        "bf16_f32",
        "bf16 weights with f32 tensors, over convc in f32",
        "",
        compare_with_f32_weights,
        min_speedup=convert_slowdown_to_ratio(3),
    ),
]
AUTOSCHEDULED_LAYERS = "filter_gray_5x5|dense_56_64|pointwise_14_1024|depthwise_112_32"
ADAMS2019 = [
    Comparison("adams2019", "over Halide's autoscheduler", AUTOSCHEDULED_LAYERS, compare_with_libraries("adams2019"))
]

# For each group name on the command line: its layer file in bench/layers, and its comparisons.
GROUPS = {
    "features": ("features.txt", FEATURES),
    "i8": ("suite.txt", I8),
    "bf16": ("suite.txt", BF16),
    "adams2019": ("suite.txt", ADAMS2019),
}
