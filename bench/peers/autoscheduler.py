"""The autoscheduler baseline: direct convolution from the Halide generator `conv2d`, scheduled by Adams2019."""

import ctypes
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from layer import Layer
from operands import copy_aligned, make_operands, make_poisoned_output
from timing import PreparedRun, get_data_pointer, make_loop_timer

ROOT = Path(__file__).resolve().parents[2]
GENERATOR_KEYS = ("filters", "kernel", "stride", "dilation", "groups", "padding", "activation")
HALIDE_FLOAT32 = (2, 32, 1, 0)  # The bytes of a halide_type_t: the code halide_type_float, 32 bits and 1 lane.


class HalideBuffer(ctypes.Structure):
    """The halide_buffer_t of HalideRuntime.h."""

    _fields_ = (
        ("device", ctypes.c_uint64),
        ("device_interface", ctypes.c_void_p),
        ("host", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("type", ctypes.c_uint8 * 4),
        ("dimensions", ctypes.c_int32),
        ("dim", ctypes.c_void_p),
        ("padding", ctypes.c_void_p),
    )


def wrap_array(array: np.ndarray) -> HalideBuffer:
    """The result holds a reference to `array`. Halide lists the innermost dimension first."""
    axes = zip(array.shape[::-1], array.strides[::-1], strict=True)
    dimensions = np.array([(0, extent, stride // array.itemsize, 0) for extent, stride in axes], np.int32)
    buffer = HalideBuffer(
        host=get_data_pointer(array), type=HALIDE_FLOAT32, dimensions=array.ndim, dim=get_data_pointer(dimensions)
    )
    buffer.referenced_arrays = (array, dimensions)
    return buffer


@cache
def build_generator() -> Path:
    """Requires a build directory that ./convc has configured."""
    subprocess.run(["cmake", "--build", ROOT / "build", "--target", "conv2d_generator"], check=True, stdout=sys.stderr)
    return ROOT / "build/bin/conv2d_generator"


def prepare_adams2019(layer: Layer, threads: int, scratch: Path) -> Iterator[PreparedRun]:
    """Every size is a constant, the weights are HWIO, and the code has no checks, as in convc's kernels."""
    directory = Path(tempfile.mkdtemp(dir=scratch))  # The dynamic loader identifies a library by its path.
    plugin = next(ROOT.glob(".deps/lib/python3*/site-packages/halide/lib*/libautoschedule_adams2019.so"))
    parameters = [
        "target=host-no_asserts-no_bounds_query",
        "autoscheduler=Adams2019",
        f"autoscheduler.parallelism={threads}",
        f"input={layer.n}x{layer.h}x{layer.w}x{layer.c}",
        *(f"{key}={layer.values[key]}" for key in GENERATOR_KEYS),
    ]
    flags = ["-g", "conv2d", "-e", "object", "-o", str(directory), "-p", str(plugin)]
    subprocess.run([build_generator(), *flags, *parameters], check=True)
    subprocess.run(["cc", "-shared", "conv2d.o", "-lpthread", "-ldl", "-o", "conv2d.so"], check=True, cwd=directory)
    conv2d = ctypes.CDLL(str(directory / "conv2d.so")).conv2d

    data, y = make_operands(layer), make_poisoned_output(layer)
    arrays = (data.x, copy_aligned(data.w.transpose(2, 3, 1, 0)), data.b, y)
    buffers = [ctypes.pointer(wrap_array(array)) for array in arrays]
    yield PreparedRun(make_loop_timer(lambda: conv2d(*buffers)), lambda: y)
