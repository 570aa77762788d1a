"""Loads an ONNX model and analyses its graph: shape inference, constant folding and the consumers of each value."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from numpy.typing import NDArray
from onnx import helper, numpy_helper, shape_inference
from onnx.reference import ReferenceEvaluator
from onnx_errors import InputError, quote_for_message
from onnx_external_data import load_external_data

Array = NDArray[Any]
Node = onnx.NodeProto
Shape = tuple[int, ...]

# Shape inference reads constants of up to this many elements. Folding produces a larger constant only from inputs that
# are at least as large.
MAX_SMALL_CONSTANT_SIZE = 4096


def format_shape(shape: Shape) -> str:
    return "x".join(map(str, shape))


def get_operator(node: Node) -> str:
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


def get_attributes(node: Node) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def iterate_input_names(node: Node) -> Iterator[str]:
    """Yields the node's inputs, and the values that its subgraphs capture."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        for graph in [attribute.g, *attribute.graphs]:
            yield from (output.name for output in graph.output)
            for inner in graph.node:
                yield from iterate_input_names(inner)


def load_model(path: Path) -> tuple[onnx.ModelProto, list[Path]]:
    """Returns the model and the files that it was read from."""
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from error
    except Exception as error:  # protobuf and onnx have no common exception class
        raise InputError(f"it is truncated or is not an ONNX model: {quote_for_message(str(error))}") from error
    if not model.graph.node:
        raise InputError("it is not an ONNX model, or has no nodes")
    data_files = load_external_data(model, path)
    if model.functions:
        model = onnx.inliner.inline_local_functions(model)
    return model, [path, *data_files]


def parse_input_shapes(arguments: list[str], inputs: list[str]) -> dict[str, Shape]:
    """Parses each --input-shape: 1x3x224x224, with NAME= in front unless it is for the first input."""
    shapes = {}
    for argument in arguments:
        name, _, sizes = argument.rpartition("=")
        if not re.fullmatch(r"[1-9][0-9]{0,8}([x,][1-9][0-9]{0,8})*", sizes := sizes.lower().replace(" ", "")):
            raise InputError(f"--input-shape {quote_for_message(argument)} is not a shape such as 1x3x224x224")
        if not inputs or (name or inputs[0]) not in inputs:
            input_names = ", ".join(map(quote_for_message, inputs))
            raise InputError(f"--input-shape {quote_for_message(argument)} names no input; they are {input_names}")
        shapes[name or inputs[0]] = tuple(map(int, re.split("[x,]", sizes)))
    return shapes


class Graph:
    """Interleaves shape inference and constant folding, because in exported models each depends on the other."""

    def __init__(self, model: onnx.ModelProto, input_shapes: list[str]) -> None:
        self.model = model
        self.opsets = {item.domain.removeprefix("ai.onnx"): item.version for item in model.opset_import}
        self.constants: dict[str, Array] = {}
        self.types: dict[str, onnx.TypeProto] = {}
        self.outputs = {output.name for output in model.graph.output}
        self.nodes: list[Node] = []  # the nodes that were not folded, in the model's order
        self.consumers: dict[str, list[Node]] = defaultdict(list)
        # Declared shapes are the fallback where onnx cannot infer one, unless an input has been resized.
        self._declared = {value.name: value.type for value in [*model.graph.value_info, *model.graph.output]}
        self._symbols: dict[str, int] = {}

        for tensor in model.graph.initializer:
            self._add_constant(tensor.name, numpy_helper.to_array(tensor))
        inputs = [value for value in model.graph.input if value.name not in self.constants]
        shapes = parse_input_shapes(input_shapes, [value.name for value in inputs])
        for value in sorted(inputs, key=lambda value: value.name not in shapes):
            self._add_input(value, shapes.get(value.name))
        for node in model.graph.node:
            self._infer_types(node)
            if not self._fold_constants(node):
                self.nodes.append(node)
                for name in iterate_input_names(node):
                    self.consumers[name].append(node)

    def get_shape(self, name: str) -> Shape | None:
        """Returns None unless every dimension is known."""
        tensor = self.types.get(name, onnx.TypeProto()).tensor_type
        if not tensor.HasField("shape") or not all(size.HasField("dim_value") for size in tensor.shape.dim):
            return None
        return tuple(size.dim_value for size in tensor.shape.dim)

    def _add_constant(self, name: str, array: Array) -> None:
        self.constants[name] = array
        self.types[name] = helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)

    def _add_input(self, value: onnx.ValueInfoProto, shape: Shape | None) -> None:
        tensor = value.type.tensor_type
        sizes = [
            size.dim_value if size.dim_value > 0 else self._symbols.get(size.dim_param) for size in tensor.shape.dim
        ]
        if shape is None:
            if None in sizes[1:]:
                text = "x".join(str(size or "?") for size in sizes)
                raise InputError(
                    f"the input {quote_for_message(value.name)} is {text}; give its sizes with --input-shape"
                )
            shape = tuple(size or 1 for size in sizes)
        elif tensor.HasField("shape") and len(shape) != len(sizes):
            raise InputError(
                f"--input-shape is {format_shape(shape)}, but {quote_for_message(value.name)} has {len(sizes)} axes"
            )
        for declared, size in zip(tensor.shape.dim, shape, strict=False):
            if declared.dim_param:
                self._symbols[declared.dim_param] = size
            elif declared.dim_value not in (0, size):
                self._declared = {}
        known = shape if shape or tensor.HasField("shape") else None
        self.types[value.name] = helper.make_tensor_type_proto(tensor.elem_type, known)

    def _infer_types(self, node: Node) -> None:
        types = {name: self.types[name] for name in iterate_input_names(node) if name in self.types}
        small = [
            name
            for name in node.input
            if name in self.constants and self.constants[name].size <= MAX_SMALL_CONSTANT_SIZE
        ]
        data = {name: numpy_helper.from_array(self.constants[name], name) for name in small}
        try:
            schema = onnx.defs.get_schema(get_operator(node), self.opsets.get("", 1))
            self.types |= shape_inference.infer_node_outputs(
                schema, node, types, data, opset_imports=list(self.model.opset_import)
            )
        except (onnx.defs.SchemaError, onnx.checker.ValidationError, shape_inference.InferenceError, KeyError):
            pass  # The convolutions that need this shape are reported.
        for name in node.output:
            if self.get_shape(name) is None and name in self._declared:
                tensor = self._declared[name].tensor_type
                sizes = [size.dim_value or self._symbols.get(size.dim_param) for size in tensor.shape.dim]
                self.types[name] = helper.make_tensor_type_proto(tensor.elem_type, sizes or None)

    def _fold_constants(self, node: Node) -> bool:
        """Evaluates the node if its outputs are constant, and returns whether it did."""
        if get_operator(node) == "Shape" and (shape := self.get_shape(node.input[0])) is not None:
            node_attributes = get_attributes(node)
            self._add_constant(
                node.output[0], np.array(shape[node_attributes.get("start") : node_attributes.get("end")], np.int64)
            )
            return True
        shapes = [self.get_shape(name) for name in node.output]
        is_pure = not re.search("Random|Bernoulli|Multinomial|Loop|Scan|If", node.op_type)
        if not is_pure or None in shapes or not all(name in self.constants for name in iterate_input_names(node)):
            return False
        inputs = {name: self.constants[name] for name in iterate_input_names(node)}
        max_size = max(MAX_SMALL_CONSTANT_SIZE, sum(array.size for array in inputs.values()))
        if get_operator(node) != "Constant" and any(math.prod(shape or ()) > max_size for shape in shapes):
            return False
        try:
            # The evaluator respects the model's opset only for a graph, not for a single node.
            interface = [
                [helper.make_empty_tensor_value_info(name) for name in names] for names in (inputs, node.output)
            ]
            graph = helper.make_graph([node], "constant", interface[0], interface[1])
            results = ReferenceEvaluator(graph, opsets=self.opsets).run(None, inputs)
        except Exception:  # A node that the evaluator does not support stays in the graph.
            return False
        for name, result in zip(node.output, results, strict=True):
            self._add_constant(name, np.asarray(result))
        return True
