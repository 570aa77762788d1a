"""The oneDNN adapter: calls onednn.cpp through ctypes, with one configuration per candidate compute layout."""

import ctypes
import os
import weakref
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from layer import Layer
from operands import convert_to_nchw, make_operands, make_poisoned_output
from timing import PreparedRun, get_data_pointer, make_batch_timer


class Request(ctypes.Structure):
    _fields_ = (("sizes", ctypes.c_int64 * 19), ("strings", ctypes.c_char_p * 7), ("arrays", ctypes.c_void_p * 6))


def prepare_onednn(layer: Layer, thread_count: int, directory: Path) -> Iterator[PreparedRun]:
    library = ctypes.CDLL(os.environ["CONVC_ONEDNN_SHIM"])
    library.onednn_create.restype = ctypes.c_void_p
    data, values = make_operands(layer), layer.values
    sizes = [layer.n, layer.h, layer.w, layer.c, layer.k, layer.groups, *layer.output_size, *layer.kernel]
    sizes += [*layer.stride, *layer.dilation, *layer.pad_begin, *layer.pad_end, layer.transposed]
    bias, activation = data.b, layer.activation
    if layer.is_quantised:
        # oneDNN adds the bias after scaling, so the zero point is folded into it. Saturation to u8 implements relu.
        bias, activation = (data.b * data.scale + int(values["output_zero"])).astype(np.float32), "none"
    names = (values["input_type"], values["weight_type"], values["output_type"], activation, layer.residual)

    def convert_to_layer_layout(tensor: np.ndarray) -> np.ndarray:
        return convert_to_nchw(tensor) if layer.nchw and tensor.size else tensor

    def read_output(conv: ctypes.c_void_p, y: np.ndarray) -> np.ndarray:
        library.onednn_read(conv)
        return y.transpose(0, 2, 3, 1) if layer.nchw else y

    x, residual = convert_to_layer_layout(data.x), convert_to_layer_layout(data.residual)
    for compute_layout in ("nhwc", "any", *(("nchw", "8c", "16c") if layer.nchw or layer.transposed else ())):
        y = convert_to_layer_layout(make_poisoned_output(layer))
        arrays = tuple(map(get_data_pointer, (x, data.w, bias, data.scale, y, y if layer.in_place else residual)))
        request = Request(
            tuple(sizes), tuple(name.encode() for name in (*names, values["layout"], compute_layout)), arrays
        )
        if conv := ctypes.c_void_p(library.onednn_create(ctypes.byref(request))):
            run = PreparedRun(make_batch_timer(partial(library.onednn_run, conv)), partial(read_output, conv, y))
            weakref.finalize(run, lambda conv, _arrays: library.onednn_destroy(conv), conv, arrays)
            yield run
