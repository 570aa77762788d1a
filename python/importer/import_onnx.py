"""Extracts the convolutions of an ONNX model. The convc executable runs this; users run `convc import`.

It writes layers.txt, graph.json and each layer's arrays into DIRECTORY, and result.json for its caller: either `error`,
or `report` and `sources`. Those are paths as lists of bytes, since they need not be UTF-8.
"""

import argparse
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from onnx_errors import InputError, quote_for_message
from onnx_fusion import Fuser
from onnx_graph import Graph, Node, get_operator, load_model
from onnx_layer import CONVOLUTIONS, Layer, UnsupportedNodeError, read_convolution


def find_layers(graph: Graph, layout: str) -> tuple[list[Layer], dict[str, str]]:
    """Returns the layers in topological order, and the reason for each unsupported convolution, by output name."""
    layers, reasons, fuser = [], {}, Fuser(graph)
    # In reverse, so that an Add of two convolutions is fused into the later one, which runs after both inputs exist.
    for node in reversed(graph.nodes):
        if get_operator(node) in CONVOLUTIONS:
            try:
                layers.append(read_convolution(graph, node, layout))
                fuser.fuse(layers[-1])
            except UnsupportedNodeError as reason:
                reasons[node.output[0]] = str(reason)
    positions = {output: position for position, node in enumerate(graph.nodes) for output in node.output}
    return sorted(layers, key=lambda layer: positions[layer.output]), reasons


def assign_c_names(layers: list[Layer]) -> dict[str, Layer]:
    """Names are unique ignoring case, because macro names and some file systems do not preserve it."""
    named, used = {}, {"max"}  # NAME_MAX_WORKSPACE_BYTES is the library's own macro
    for layer in layers:
        base_name = "_".join(re.findall("[A-Za-z0-9]+", str(layer.nodes[0].name)))[-120:]
        name = base_name = base_name if base_name[:1].isalpha() else f"conv_{base_name}".rstrip("_")
        number = 1
        while name.lower() in used:
            name = f"{base_name}_{(number := number + 1)}"
        used.add(name.lower())
        named[name] = layer
    return named


def format_operator(node: Node) -> str:
    return quote_for_message(get_operator(node))[1:-1]


def write_layers(directory: Path, layers: dict[str, Layer]) -> None:
    # The command identifies the files of an earlier import by the "# input" comment and by the keys of graph.json.
    lines, connections = [], []
    for name, layer in layers.items():
        for kind, array in (("weights", layer.weights), ("bias", layer.bias)):
            if not np.isfinite(rounded := array.astype(np.float32, order="C", copy=False)).all():
                raise InputError(
                    f"{quote_for_message(layer.nodes[0].name)} has a value in its {kind} that is not finite"
                )
            np.save(directory / f"{name}.{kind}.npy", rounded)
        values = {"input": layer.nodes[0].input[0], "residual": layer.residual, "output": layer.output}
        lines.append("# " + ", ".join(f"{role} {quote_for_message(value)}" for role, value in values.items() if value))
        lines.append(f"{name} {layer.format_text()}")
        connections.append({"name": name, **values, "nodes": [node.name for node in layer.nodes]})
    (directory / "layers.txt").write_text("\n".join(lines) + "\n")
    (directory / "graph.json").write_text(json.dumps(connections, indent=1, default=str) + "\n")


def format_report(graph: Graph, layers: dict[str, Layer], reasons: dict[str, str]) -> str:
    width = max(map(len, layers), default=0)
    lines = [f"{len(layers)} layer(s), with the nodes fused into each:"]
    lines += [f"  {name:{width}}  {' + '.join(map(format_operator, layer.nodes))}" for name, layer in layers.items()]
    fused = {id(node) for layer in layers.values() for node in layer.nodes}
    remaining = [node for node in graph.nodes if id(node) not in fused]
    lines.append(f"{len(remaining)} node(s) are not compiled" + (":" if remaining else ""))
    for node in remaining:
        output = node.output[0] if node.output else ""
        reason = f": {reasons[output]}" if output in reasons else ""
        lines.append(f"  {format_operator(node)} {quote_for_message(node.name or output)}{reason}")
    return "\n".join(lines) + "\n"


def import_model(path: Path, directory: Path, layout: str, input_shapes: list[str]) -> dict[str, Any]:
    model, sources = load_model(path)
    graph = Graph(model, input_shapes)
    supported, reasons = find_layers(graph, layout)
    if not supported:
        causes = "".join(f"; {quote_for_message(output)}: {reason}" for output, reason in list(reasons.items())[-3:])
        raise InputError(f"it has no Conv or ConvTranspose node that convc can compile{causes}")
    layers = assign_c_names(supported)
    write_layers(directory, layers)
    return {
        "report": format_report(graph, layers, reasons),
        "sources": [list(bytes(source.absolute())) for source in sources],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("directory", type=Path)
    parser.add_argument("layout", choices=["nhwc", "nchw"])
    parser.add_argument("input_shapes", nargs="*")
    arguments = parser.parse_args()
    try:
        with np.errstate(all="ignore"):  # write_layers and the fuser check for non-finite values.
            result = import_model(arguments.model, arguments.directory, arguments.layout, arguments.input_shapes)
    except InputError as error:
        result = {"error": str(error)}
    except (ValueError, TypeError, IndexError, KeyError) as error:
        result = {"error": f"it is not a valid ONNX model: {quote_for_message(str(error))}"}
    (arguments.directory / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main()
