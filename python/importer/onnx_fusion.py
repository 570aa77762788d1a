"""Fuses the nodes that follow a convolution into its layer, if the intermediate values have no other consumer."""

import math

import numpy as np
from onnx_graph import Array, Graph, Node, get_attributes, get_operator
from onnx_layer import Layer

MAX_FLOAT32 = float(np.finfo(np.float32).max)
UNARY_ACTIVATIONS = {"Sigmoid": "sigmoid", "Tanh": "tanh", "HardSwish": "hardswish"}


def format_number(value: float) -> str:
    return str(np.float32(value)).removesuffix(".0")


class Fuser:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.fused_outputs: set[str] = set()  # the outputs of the nodes that belong to a layer

    def fuse(self, layer: Layer) -> None:
        while self._fold_per_filter(layer):
            pass
        added_first = self._fuse_residual(layer, "true")
        if self._fuse_activation(layer) and not added_first:
            self._fuse_residual(layer, "after")
        self.fused_outputs.update(node.output[0] for node in layer.nodes)

    def _get_consumers(self, value: str) -> list[Node]:
        """Returns the consumers of `value` if all of them are fusable, and otherwise an empty list."""
        consumers = self.graph.consumers[value]
        if value in self.graph.outputs or any(
            len(node.output) != 1 or node.output[0] in self.fused_outputs for node in consumers
        ):
            return []
        return consumers

    def _get_single_consumer(self, value: str) -> Node | None:
        consumers = self._get_consumers(value)
        return consumers[0] if len(consumers) == 1 else None

    def _get_per_filter_constant(self, name: str, filters: int) -> Array | None:
        """Returns the constant `name` if, broadcast over an NCHW tensor, it varies only along the channels."""
        array = self.graph.constants.get(name)
        if array is None or (1,) * (4 - array.ndim) + array.shape not in [(1, 1, 1, 1), (1, filters, 1, 1)]:
            return None
        return array.astype(np.float64).ravel()

    def _match_affine(self, node: Node, layer: Layer) -> tuple[Array | float, Array | float] | None:
        kind, filters = get_operator(node), layer.bias.size
        others = [name for name in node.input if name != layer.output]
        if kind == "BatchNormalization":
            arrays = [self.graph.constants.get(name, np.zeros(0)).astype(np.float64) for name in others]
            if [array.shape for array in arrays] != [(filters,)] * 4 or get_attributes(node).get("training_mode"):
                return None
            scale, offset, mean, variance = arrays
            factors = scale / np.sqrt(variance + get_attributes(node).get("epsilon", 1e-5))
            return factors, offset - mean * factors
        if kind == "Identity":
            return 1.0, 0.0
        if len(others) != 1 or (constant := self._get_per_filter_constant(others[0], filters)) is None:
            return None
        if kind in ("Add", "Mul"):
            return (1.0, constant) if kind == "Add" else (constant, 0.0)
        if kind in ("Sub", "Div") and node.input[0] == layer.output:
            return (1.0, -constant) if kind == "Sub" else (1 / constant, 0.0)
        return None

    def _fold_per_filter(self, layer: Layer) -> bool:
        """Folds a batch normalisation, or the elementwise arithmetic that tf2onnx emits for one or for a bias."""
        node = self._get_single_consumer(layer.output)
        affine = self._match_affine(node, layer) if node else None
        if node is None or affine is None or not all(np.isfinite(part).all() for part in affine):
            return False
        layer.fold_affine(*affine)
        layer.nodes.append(node)
        return True

    def _fuse_residual(self, layer: Layer, mode: str) -> bool:
        node = self._get_single_consumer(layer.output)
        if node is None or get_operator(node) not in ("Add", "Sum") or len(node.input) != 2:
            return False
        [other] = (name for name in node.input if name != layer.output)
        if other in self.graph.constants or self.graph.get_shape(other) != self.graph.get_shape(layer.output):
            return False
        layer.residual, layer.key_values["residual"] = other, mode
        layer.nodes.append(node)
        return True

    def _get_clip_bounds(self, node: Node | None) -> tuple[float, float] | None:
        if node is not None and get_operator(node) == "Relu":
            return 0.0, MAX_FLOAT32
        if node is None or get_operator(node) != "Clip":
            return None
        bounds = [get_attributes(node).get("min", -MAX_FLOAT32), get_attributes(node).get("max", MAX_FLOAT32)]
        for index, name in enumerate(node.input[1:3]):
            if name:
                constant = self.graph.constants.get(name)
                bounds[index] = float(constant.item()) if constant is not None and constant.size == 1 else math.nan
        return bounds[0], bounds[1]

    def _match_clamp(self, layer: Layer) -> str | None:
        """Keras exports ReLU6 as a Relu and then a Clip, so a chain of them becomes one activation."""
        low, high, count = -MAX_FLOAT32, MAX_FLOAT32, len(layer.nodes)
        while (node := self._get_single_consumer(layer.output)) and (bounds := self._get_clip_bounds(node)):
            if any(map(math.isnan, bounds)) or max(low, bounds[0]) >= min(high, bounds[1]):
                break
            low, high = max(low, bounds[0]), min(high, bounds[1])
            layer.nodes.append(node)
        if len(layer.nodes) == count:
            return None
        named = {(0.0, MAX_FLOAT32): "relu", (0.0, 6.0): "relu6"}
        return named.get((low, high), f"clamp:{format_number(low)}:{format_number(high)}")

    def _match_unary_activation(self, layer: Layer) -> str | None:
        node = self._get_single_consumer(layer.output)
        if node is None:
            return None
        kind, attributes = get_operator(node), get_attributes(node)
        activation = UNARY_ACTIVATIONS.get(kind)
        if kind == "LeakyRelu" and math.isfinite(slope := attributes.get("alpha", 0.01)):
            activation = f"leaky_relu:{format_number(slope)}"
        elif kind == "Gelu" and attributes.get("approximate", b"none") == b"none":
            activation = "gelu"
        elif kind == "Swish" and attributes.get("alpha", 1) == 1:
            activation = "silu"
        if activation:
            layer.nodes.append(node)
        return activation

    def _match_gated_activation(self, layer: Layer) -> str | None:
        """Matches x * sigmoid(x) and x * hardsigmoid(x)."""
        consumers = self._get_consumers(layer.output)
        if len(consumers) != 2:
            return None
        gate, product = consumers
        if get_operator(product) != "Mul" or self._get_single_consumer(gate.output[0]) is not product:
            return None
        attributes = {"alpha": 0.2, "beta": 0.5} | get_attributes(gate)
        is_hard = (
            get_operator(gate) == "HardSigmoid"
            and abs(attributes["alpha"] - 1 / 6) < 1e-7
            and attributes["beta"] == 0.5
        )
        if not is_hard and get_operator(gate) != "Sigmoid":
            return None
        layer.nodes += consumers
        return "hardswish" if is_hard else "silu"

    def _classify_node(self, node: Node, layer: Layer) -> tuple[str, float] | None:
        """Returns the node's operation and constant, or None if it cannot be part of a decomposed hardswish."""
        kind, constant = get_operator(node), self.graph.constants.get(node.input[-1])
        if kind == "Mul" and layer.output in node.input and len(set(node.input)) == 2:
            return "times x", 1.0
        if self._get_clip_bounds(node) == (0, 6):
            return "relu6", 1.0
        if kind not in ("Add", "Mul", "Div") or constant is None or constant.size != 1 or constant.ndim > 4:
            return None
        value = float(np.reciprocal(constant.item(), dtype=float) if kind == "Div" else constant.item())
        return "plus" if kind == "Add" else "times", round(value, 7)

    def _match_decomposed_hardswish(self, layer: Layer) -> str | None:
        """Matches x * relu6(x + 3) / 6, as Keras exports it, with the last two steps in either order."""
        consumers = self._get_consumers(layer.output)
        nodes = consumers[:1] if len(consumers) == 2 else []
        while 0 < len(nodes) < 4 and (node := self._get_single_consumer(nodes[-1].output[0])):
            nodes.append(node)
        steps = [self._classify_node(node, layer) for node in nodes]
        if steps[:2] != [("plus", 3), ("relu6", 1)] or set(steps[2:]) != {("times x", 1), ("times", round(1 / 6, 7))}:
            return None
        layer.nodes += nodes
        return "hardswish"

    def _fuse_activation(self, layer: Layer) -> bool:
        activation = (
            self._match_clamp(layer)
            or self._match_unary_activation(layer)
            or self._match_gated_activation(layer)
            or self._match_decomposed_hardswish(layer)
        )
        if activation:
            layer.key_values["activation"] = activation
        return activation is not None
