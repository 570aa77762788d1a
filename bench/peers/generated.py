"""The convc adapter: generates one library for a list of layers, and calls it through its public C interface."""

import ctypes
import os
import shlex
import subprocess
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
from layer import Layer
from operands import copy_aligned, get_torch_weights, make_operands, make_poisoned_output
from timing import PreparedRun, get_data_pointer, make_batch_timer

PREAMBLE = """#include "layers.h"
const char *status_text(int status) { return convc_status_text(status); }
convc_pool *create_pool(int threads) { return threads > 1 ? convc_pool_create(threads) : NULL; }
"""
# Wrappers that give all layers the same signatures, and run the timed loop in C to exclude Python's overhead.
WRAPPER = """
const size_t bytes_{name}[] = {{{macro}_PACKED_BYTES, {macro}_WORKSPACE_BYTES}};
int pack_{name}(void *weights, void *bias, void *scale, void *packed) {{
    return {name}_pack(weights, bias, {scale}packed);
}}
int repeat_{name}(void *input, void *residual, void *packed, void *output, void *workspace, void *pool, int count) {{
    int status = CONVC_OK;
    while (count-- > 0 && status == CONVC_OK)
        status = {name}_run(input, {residual}packed, output, workspace, {sizes}pool);
    return status;
}}
"""


def make_dynamic_descriptor(layer: Layer) -> tuple[str, list[str]]:
    """Returns the descriptor with ? for each dynamic size, and the values of those sizes in argument order."""
    overrides, dynamic_sizes = {}, []
    for key in ("input", "input_pitch", "output_pitch"):
        sizes = layer.values[key].split("x")
        if key not in layer.dynamic_keys:
            continue
        if key == "input":
            axes = [0] * (layer.n > 1) + ([2, 3] if layer.nchw else [1, 2])
        else:
            axes = list(range(len(sizes) - 1))  # As in cv::Mat, the row pitch is dynamic and the pixel pitch static.
        dynamic_sizes += [sizes[axis] for axis in axes]
        overrides[key] = "x".join("?" if axis in axes else size for axis, size in enumerate(sizes))
    return layer.format_descriptor(**overrides), dynamic_sizes


def copy_to_layer_layout(layer: Layer, tensor: np.ndarray, pitch: str = "") -> np.ndarray:
    """Returns a copy of `tensor`, indexed as NHWC but stored in the layer's layout with the strides `pitch`."""
    order = (0, 3, 1, 2) if layer.nchw else (0, 1, 2, 3)
    source, pitches, strides = tensor.transpose(order), [int(p) for p in pitch.split("x") if p], [1]
    for extent in source.shape[:0:-1]:
        strides.insert(0, pitches.pop() if pitches else strides[0] * extent)
    memory = copy_aligned(np.zeros(strides[0] * len(source), tensor.dtype))
    view = np.ndarray(source.shape, tensor.dtype, memory, strides=[stride * tensor.itemsize for stride in strides])
    view[...] = source
    return view.transpose(np.argsort(order))


class GeneratedLibrary:
    """The environment variable CONVC overrides the convc executable, and CONVC_FLAGS adds flags to `generate`."""

    def __init__(self, layers: Iterable[Layer], thread_count: int, directory: Path) -> None:
        self.names = {layer: f"{layer.name}_{index}" for index, layer in enumerate(dict.fromkeys(layers))}
        lines, source = "", PREAMBLE
        for layer, name in self.names.items():
            descriptor, sizes = make_dynamic_descriptor(layer)
            lines += f"{name} {descriptor} weights=oihw\n"
            source += WRAPPER.format(
                name=name,
                macro=name.upper(),
                scale="scale, " * layer.is_quantised,
                residual="residual, " * (layer.residual != "false"),
                sizes="".join(f"{size}, " for size in sizes),
            )
        layer_file, wrappers = directory / "layers.txt", directory / "wrappers.c"
        shared_library = directory / "wrappers.so"
        layer_file.write_text(lines)
        wrappers.write_text(source)
        flags = ["--threads", str(thread_count), *shlex.split(os.environ.get("CONVC_FLAGS", ""))]
        generate = [os.environ.get("CONVC", "./convc"), "generate", "--layers", str(layer_file), "-o", str(directory)]
        subprocess.run([*generate, *flags], check=True, stdout=subprocess.DEVNULL)
        inputs = [wrappers, directory / "liblayers.a", "-lpthread", "-ldl", "-lm"]
        subprocess.run(["cc", "-O1", "-shared", "-fPIC", *map(str, inputs), "-o", str(shared_library)], check=True)
        self.library = ctypes.CDLL(str(shared_library))
        self.library.status_text.restype = ctypes.c_char_p
        self.library.create_pool.restype = ctypes.c_void_p
        self.pool = ctypes.c_void_p(self.library.create_pool(thread_count))

    def call_checked(self, function: str, *arguments: object) -> None:
        if status := getattr(self.library, function)(*arguments):
            raise RuntimeError(f"{function}: {self.library.status_text(status).decode()}")

    def prepare_run(self, layer: Layer) -> PreparedRun:
        name, data = self.names[layer], make_operands(layer)
        sizes = (ctypes.c_size_t * 2).in_dll(self.library, f"bytes_{name}")
        packed, workspace = (np.zeros(size, np.uint8) for size in sizes)
        self.call_checked(
            f"pack_{name}", *map(get_data_pointer, (get_torch_weights(layer), data.b, data.scale, packed))
        )
        x = copy_to_layer_layout(layer, data.x, layer.values["input_pitch"])
        y = copy_to_layer_layout(layer, make_poisoned_output(layer), layer.values["output_pitch"])
        residual = copy_to_layer_layout(layer, data.residual) if data.residual.size and not layer.in_place else y
        buffers = map(get_data_pointer, (x, residual, packed, y, workspace))
        return PreparedRun(
            make_batch_timer(partial(self.call_checked, f"repeat_{name}", *buffers, self.pool)), lambda: y
        )
