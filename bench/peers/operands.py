"""Generates seeded random operands for a layer, and checks an output against a double-precision reference."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import ml_dtypes
import numpy as np
from layer import Layer

TYPES: dict[str, Any] = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "u8": np.uint8,
    "i8": np.int8,
    "u16": np.uint16,
    "i16": np.int16,
}
PAD_MODES: dict[str, Any] = {
    "zero": "constant",
    "reflect": "reflect",
    "symmetric": "symmetric",
    "replicate": "edge",
    "circular": "wrap",
}
ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": lambda y: y,
    "relu": lambda y: np.maximum(y, 0),
    "relu6": lambda y: np.clip(y, 0, 6),
    "sigmoid": lambda y: 1 / (1 + np.exp(-y)),
    "tanh": np.tanh,
    "silu": lambda y: y / (1 + np.exp(-y)),
    "hardswish": lambda y: y * np.clip(y / 6 + 0.5, 0, 1),
    "gelu": lambda y: y * (1 + np.vectorize(math.erf)(y / math.sqrt(2))) / 2,
}
SAMPLED_PIXEL_COUNT = 200


@dataclass
class Operands:
    x: np.ndarray  # NHWC, regardless of the layer's layout.
    w: np.ndarray  # OIHW, where I is the input channels per group. Transposed layers use the same order.
    b: np.ndarray
    scale: np.ndarray  # Empty unless the weights are i8.
    residual: np.ndarray  # NHWC; empty if the layer has no residual.


def copy_aligned(array: np.ndarray) -> np.ndarray:
    """Returns a copy of `array` that is aligned to 64 bytes."""
    raw = np.empty(array.nbytes + 64, np.uint8)
    start = -raw.ctypes.data % 64
    copy = raw[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def convert_to_nchw(x: np.ndarray) -> np.ndarray:
    return copy_aligned(x.transpose(0, 3, 1, 2))


def make_poisoned_output(layer: Layer) -> np.ndarray:
    """Returns an NHWC output buffer that holds an in-place residual, or otherwise values that fail the check."""
    if layer.in_place:
        return copy_aligned(make_operands(layer).residual)
    dtype = TYPES[layer.values["output_type"]]
    return copy_aligned(np.full(layer.output_shape, 1 if np.issubdtype(dtype, np.integer) else np.nan, dtype))


def get_torch_weights(layer: Layer) -> np.ndarray:
    """Returns the weights as PyTorch, ONNX and weights=oihw store them: OIHW, or IOHW for a transposed layer."""
    w = make_operands(layer).w
    if not layer.transposed:
        return w
    return copy_aligned(w.reshape(layer.groups, -1, *w.shape[1:]).swapaxes(1, 2).reshape(layer.c, -1, *layer.kernel))


@lru_cache(maxsize=4)
def make_operands(layer: Layer) -> Operands:
    random = np.random.default_rng(1)

    def make_tensor(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        if np.issubdtype(dtype, np.integer):
            return copy_aligned(random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True))
        return copy_aligned(random.standard_normal(shape, np.float32).astype(dtype, copy=False))

    x = make_tensor((layer.n, layer.h, layer.w, layer.c), TYPES[layer.values["input_type"]])
    residual = make_tensor(
        layer.output_shape if layer.residual != "false" else (0,), TYPES[layer.values["output_type"]]
    )
    shape = (layer.k, layer.c // layer.groups, *layer.kernel)
    fan_in_sqrt = math.sqrt(math.prod(shape[1:]))
    if layer.is_quantised:
        # 7-bit weights, because oneDNN saturates on 8 bits without VNNI. The scales keep most outputs in range.
        w, b = random.integers(-63, 64, shape, np.int8), random.integers(-1000, 1000, layer.k, np.int32)
        return Operands(x, w, b, (random.uniform(0.005, 0.01, layer.k) / fan_in_sqrt).astype(np.float32), residual)
    w, b = make_tensor(shape, np.float32) / np.float32(fan_in_sqrt), make_tensor((layer.k,), np.float32)
    if np.issubdtype(x.dtype, np.integer):
        w = np.abs(w) / np.abs(w).sum(axis=(1, 2, 3), keepdims=True)  # A low-pass filter avoids output saturation.
    if layer.groups == layer.c == layer.k <= 4:
        w[:], b[:] = w[0], b[0]  # OpenCV's filter2D applies the same filter to every channel of an image.
    b *= layer.values.get("bias") == "true"
    return Operands(x, w.astype(TYPES[layer.values["weight_type"]]), b, np.empty(0, np.float32), residual)


def map_input_indices(layer: Layer, axis: int, outputs: np.ndarray) -> np.ndarray:
    """Returns the input index along `axis` for each output index and tap, or -1 where the tap reads zero padding."""
    size, taps = (layer.h, layer.w)[axis], layer.dilation[axis] * np.arange(layer.kernel[axis])
    if layer.transposed:
        index, remainder = np.divmod(outputs[:, None] + layer.pad_begin[axis] - taps, layer.stride[axis])
        return np.where((remainder == 0) & (index >= 0) & (index < size), index, -1)
    padded = np.pad(
        np.arange(1, size + 1), (layer.pad_begin[axis], layer.pad_end[axis]), PAD_MODES[layer.values["border"]]
    )
    return np.asarray(padded[outputs[:, None] * layer.stride[axis] + taps] - 1)


@lru_cache(maxsize=4)
def compute_sampled_reference(layer: Layer) -> tuple[tuple[np.ndarray, ...], np.ndarray, float]:
    """Returns sample coordinates, their unrounded reference values, and the maximum sum of absolute products.

    The sample is the first pixel, the last pixel and SAMPLED_PIXEL_COUNT random pixels.
    """
    data, pixels = make_operands(layer), np.array(layer.output_shape[:3])
    coordinates = tuple(
        np.vstack([pixels * 0, pixels - 1, np.random.default_rng(2).integers(pixels, size=(SAMPLED_PIXEL_COUNT, 3))]).T
    )
    rows = map_input_indices(layer, 0, coordinates[1])[:, :, None]
    columns = map_input_indices(layer, 1, coordinates[2])[:, None, :]
    x = data.x[coordinates[0][:, None, None], rows, columns]
    if layer.values["weight_type"] == "bf16":
        x = x.astype(TYPES["bf16"])
    x = x.astype(np.float64) * ((rows >= 0) & (columns >= 0))[..., None]
    windows = x.transpose(0, 3, 1, 2).reshape(len(x), layer.groups, -1).swapaxes(0, 1)
    w = data.w.astype(np.float64).reshape(layer.groups, layer.k // layer.groups, -1).swapaxes(1, 2)
    sums = (windows @ w).swapaxes(0, 1).reshape(-1, layer.k) + data.b
    activation = ACTIVATIONS[layer.activation]
    if layer.is_quantised:
        scaled = activation(sums.astype(np.float32) * data.scale)
        return coordinates, np.rint(scaled) + int(layer.values["output_zero"]), 255
    residual = data.residual[coordinates].astype(np.float64) if data.residual.size else 0
    expected = activation(sums) + residual if layer.residual == "after" else activation(sums + residual)
    return coordinates, expected, float((np.abs(windows) @ np.abs(w)).max())


def compute_relative_error(layer: Layer, y: np.ndarray) -> float:
    """Returns the maximum error of the NHWC output `y`, excluding its final rounding, divided by the error scale."""
    coordinates, expected, error_scale = compute_sampled_reference(layer)
    if np.issubdtype(y.dtype, np.integer):
        expected, rounding = np.clip(expected, np.iinfo(y.dtype).min, np.iinfo(y.dtype).max), 0.5
    elif not np.isfinite(y).all():
        return np.inf
    else:
        epsilon = float(ml_dtypes.finfo(y.dtype).eps)  # type: ignore[no-untyped-call]
        rounding = 0 if y.dtype == np.float32 else np.abs(expected) * epsilon / 2
    return max(0.0, float((np.abs(y[coordinates].astype(np.float64) - expected) - rounding).max() / error_scale))


def get_tolerance(library: str, layer: Layer) -> float:
    """Returns the maximum relative error at which a time is accepted. Baselines get a looser tolerance than convc."""
    if layer.is_quantised:
        return 0 if library == "convc" else 1 / 255
    return 4e-6 if library == "convc" else 1e-3
