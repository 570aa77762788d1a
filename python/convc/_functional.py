"""conv2d: translates the arguments of tf.nn.conv2d to a layer."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from convc._arrays import Array, allocate_output, as_contiguous_array, as_real_array, get_dtype
from convc._layer import get_cached_kernel

HEIGHT_AXES = {"NHWC": 1, "NCHW": 2}
HALF_TYPES = {"float16": "f16", "bfloat16": "bf16"}


def format_pair(name: str, value: int | Sequence[int], height_axis: int) -> str:
    array = np.atleast_1d(value)
    if array.dtype.kind not in "iu" or array.shape not in [(1,), (2,), (4,)]:
        raise ValueError(f"{name} is {value!r}, but must be an integer or a list of 1, 2 or 4")
    if array.size == 4:
        if (np.delete(array, [height_axis, height_axis + 1]) != 1).any():
            raise ValueError(f"{name} is {value!r}, but must be 1 for the batch and the channels")
        array = array[height_axis : height_axis + 2]
    return f"{array[0]}x{array[-1]}"


def format_padding(padding: str | Sequence[Sequence[int]], height_axis: int) -> str:
    if isinstance(padding, str) and padding.lower() in ("same", "valid"):
        return padding.lower()
    pads = np.asarray(padding)
    if pads.dtype.kind not in "iu" or pads.shape != (4, 2):
        raise ValueError(f'padding is {padding!r}, but must be "SAME", "VALID" or four [before, after] pairs')
    if np.delete(pads, [height_axis, height_axis + 1], axis=0).any():
        raise ValueError(f"padding is {padding!r}, but must be [0, 0] for the batch and the channels")
    return ",".join(map(str, pads[height_axis : height_axis + 2].flat))


def conv2d(
    input: ArrayLike,
    filters: ArrayLike,
    strides: int | Sequence[int] = 1,
    padding: str | Sequence[Sequence[int]] = "VALID",
    data_format: str | None = "NHWC",
    dilations: int | Sequence[int] | None = None,
    name: str | None = None,
    *,
    threads: int = 1,
) -> Array:
    """Convolves as tf.nn.conv2d does, with `filters` as [height, width, channels / groups, filters].

    The result is float32, unless the input is float16 or bfloat16. `name` is ignored. The kernel is cached for later
    calls with the same shapes, but the filters are packed each time: Conv2D does that once.
    """
    x, weights = as_real_array("input", input), as_contiguous_array("filters", filters, np.dtype(np.float32))
    layout = str(data_format or "NHWC").upper()
    if layout not in HEIGHT_AXES:
        raise ValueError(f'data_format is {data_format!r}, but must be "NHWC" or "NCHW"')
    if x.ndim < 4 or weights.ndim != 4:
        raise ValueError(f"input is {x.shape} and filters are {weights.shape}, but both need four axes")
    height, width, group_channels, filter_count = weights.shape
    channels = x.shape[-1 if layout == "NHWC" else -3]
    if group_channels == 0 or channels % group_channels != 0:
        raise ValueError(f"filters {weights.shape} take {group_channels} channels, but the input has {channels}")

    element = HALF_TYPES.get(x.dtype.type.__name__, "f32")
    dtype = get_dtype(element)
    shape = (max(1, math.prod(x.shape[:-3])), *x.shape[-3:])
    axis = HEIGHT_AXES[layout]
    kernel = get_cached_kernel(
        f"input={'x'.join(map(str, shape))} filters={filter_count} kernel={height}x{width} layout={layout} "
        f"groups={channels // group_channels} stride={format_pair('strides', strides, axis)} "
        f"dilation={format_pair('dilations', 1 if dilations is None else dilations, axis)} "
        f"padding={format_padding(padding, axis)} input_type={element} output_type={element}",
        threads,
    )
    sizes = kernel.compute_sizes(shape)
    result_shape = x.shape[:-3] + sizes.output_shape[1:]
    if x.size == 0:
        return np.empty(result_shape, dtype)
    out = allocate_output(sizes, dtype)
    kernel.pack(weights, b"", b"").run(sizes, as_contiguous_array("input", x, dtype), None, out)
    return out.reshape(result_shape)
