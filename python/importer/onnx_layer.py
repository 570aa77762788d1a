"""Translates a Conv or ConvTranspose node to a layer's keys and arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx_graph import Array, Graph, Node, Shape, format_shape, get_attributes, get_operator

CONVOLUTIONS = ("Conv", "ConvTranspose")
ELEMENT_TYPES: dict[int, str] = {
    onnx.TensorProto.FLOAT: "f32",
    onnx.TensorProto.FLOAT16: "f16",
    onnx.TensorProto.BFLOAT16: "bf16",
}
DEFAULTS = {"stride": "1x1", "dilation": "1x1", "groups": "1", "padding": "0,0,0,0", "output_padding": "0x0"}
DEFAULTS |= {"layout": "nhwc", "input_type": "f32", "output_type": "f32"}


class UnsupportedNodeError(Exception):
    """A convolution that convc cannot compile. The message gives the reason."""


@dataclass
class Layer:
    nodes: list[Node]  # the convolution, then the nodes fused into it
    key_values: dict[str, str]
    weights: Array  # in ONNX's order, and in float64 once factors are folded in
    bias: Array
    residual: str | None = None  # the name of the value that it adds

    @property
    def output(self) -> str:
        return str(self.nodes[-1].output[0])

    def format_text(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.key_values.items() if DEFAULTS.get(key) != value)

    def fold_affine(self, factors: Array | float, offsets: Array | float) -> None:
        """Folds in `output * factors + offsets`, which have one value for each filter or one for all."""
        factors = np.broadcast_to(factors, self.bias.shape)
        groups = int(self.key_values["groups"])
        by_group = self.weights.astype(np.float64).reshape(groups, -1, *self.weights.shape[1:])
        along_filters = (groups, 1, -1, 1, 1) if "transposed" in self.key_values else (groups, -1, 1, 1, 1)
        self.weights = (by_group * factors.reshape(along_filters)).reshape(self.weights.shape)
        self.bias = self.bias * factors + offsets


def format_explicit_padding(attributes: dict[str, Any]) -> str:
    top, left, bottom, right = attributes.get("pads", [0] * 4)
    return f"{top:d},{bottom:d},{left:d},{right:d}"


def get_forward_padding(attributes: dict[str, Any]) -> dict[str, str]:
    named = {b"SAME_UPPER": "same", b"SAME_LOWER": "same_lower"}
    return {"padding": named.get(attributes.get("auto_pad", b"")) or format_explicit_padding(attributes)}


def get_transposed_padding(attributes: dict[str, Any], sizes: Shape, kernel: Shape) -> dict[str, str]:
    """Resolves `output_shape` and `auto_pad` to explicit pads."""
    extra, auto_pad = list(attributes.get("output_padding", [0, 0])), attributes.get("auto_pad", b"")
    if "output_shape" in attributes or auto_pad.startswith(b"SAME"):
        pads = [0] * 4
        for axis in (0, 1):
            stride, dilation = attributes.get("strides", [1, 1])[axis], attributes.get("dilations", [1, 1])[axis]
            uncropped = stride * (sizes[axis] - 1) + extra[axis] + (kernel[axis] - 1) * dilation + 1
            requested = (
                attributes["output_shape"][axis - 2]
                if "output_shape" in attributes
                else min(uncropped, sizes[axis] * stride)
            )
            total = max(0, uncropped - requested)
            extra[axis] += max(0, requested - uncropped)
            pads[axis] = total // 2 if auto_pad == b"SAME_UPPER" else total - total // 2
            pads[axis + 2] = total - pads[axis]
        attributes = {"pads": pads}
    return {"padding": format_explicit_padding(attributes), "transposed": "true", "output_padding": format_pair(extra)}


def format_pair(values: list[int] | Shape) -> str:
    height, width = values
    return f"{height:d}x{width:d}"


def read_convolution(graph: Graph, node: Node, layout: str) -> Layer:
    arrays = [name for name in node.input[1:] if name]
    if not arrays or not all(name in graph.constants for name in arrays):
        raise UnsupportedNodeError("its weights or its bias are computed at run time")
    weights, *bias = (graph.constants[name] for name in arrays)
    if weights.ndim != 4:
        raise UnsupportedNodeError(f"it is {weights.ndim - 2}-D")
    shape, output = graph.get_shape(node.input[0]), graph.get_shape(node.output[0])
    if shape is None:
        raise UnsupportedNodeError("the shape of its input is not known")
    element = ELEMENT_TYPES.get(graph.types[node.input[0]].tensor_type.elem_type)
    if element is None:
        raise UnsupportedNodeError("its input is not float32, float16 or bfloat16")
    if output is None or len(shape) != 4 or min(output) < 1:
        raise UnsupportedNodeError(f"its weights and attributes do not fit an input of {format_shape(shape)}")

    attributes, transposed = get_attributes(node), get_operator(node) == "ConvTranspose"
    groups = attributes.get("group", 1)
    channels = weights.shape[0] if transposed else weights.shape[1] * groups
    if channels != shape[1] or groups < 1 or weights.shape[0] % groups or (bias and bias[0].shape != (output[1],)):
        raise UnsupportedNodeError(f"its weights or its bias do not fit an input of {format_shape(shape)}")
    key_values = {
        "input": format_shape(shape if layout == "nchw" else (shape[0], *shape[2:], shape[1])),
        "filters": str(output[1]),
        "kernel": format_pair(weights.shape[2:]),
        "stride": format_pair(attributes.get("strides", [1, 1])),
        "dilation": format_pair(attributes.get("dilations", [1, 1])),
        "groups": f"{groups:d}",
        **(
            get_transposed_padding(attributes, shape[2:], weights.shape[2:])
            if transposed
            else get_forward_padding(attributes)
        ),
        "layout": layout,
        "weights": "oihw",
        "bias": "true",
        "input_type": element,
        "output_type": element,
    }
    return Layer([node], key_values, weights, bias[0].astype(np.float64) if bias else np.zeros(output[1]))
