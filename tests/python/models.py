"""Builds small ONNX models, and evaluates them with ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import helper, numpy_helper

SHARED = Path(__file__).resolve().parents[3] / "shared"

onnxruntime.disable_telemetry_events()


def make_random(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-1, 1, shape).astype(np.float32)


def make_model(nodes, inputs="float[1,4,9,8] x", outputs="y", opset=20, **arrays):
    """Parses ONNX's text format. The weights `w` and `v` map four channels to four, and `b` is a bias for them."""
    header = f'<ir_version: 9, opset_import: ["" : {opset}]>'
    model = onnx.parser.parse_model(f"{header} g ({inputs}) => ({outputs}) {{ {nodes} }}")
    arrays = {"w": make_random(4, 4, 3, 3), "v": make_random(4, 4, 1, 1), "b": make_random(4)} | arrays
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in arrays.items())
    return model


def evaluate_with_onnxruntime(path, feeds, names):
    model = onnx.load(path)
    del model.graph.output[:], model.graph.value_info[:]
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    return dict(
        zip(names, onnxruntime.InferenceSession(model.SerializeToString(), options).run(names, feeds), strict=True)
    )
