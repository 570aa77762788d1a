"""Downloads timm/resnet18.a1_in1k and writes resnet18.onnx, last_layer.bin and labels.txt into the output directory.

The graph equals the one that PyTorch exports. Building it here avoids a dependency on PyTorch.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[np.float32]


class ModelBuilder:
    def __init__(self, trained_weights: dict[str, Array] | None) -> None:
        self.trained_weights = trained_weights
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.arrays: dict[str, Array] = {}

    def add_initializer(self, name: str, *shape: int) -> str:
        if self.trained_weights:
            self.arrays[name] = self.trained_weights[name]
        else:  # The scale keeps the variance of the activations constant across layers.
            mean, standard_deviation = (1, 0.1) if name.endswith(("weight", "var")) else (0, 0.1)
            if len(shape) > 1:
                mean, standard_deviation = 0, float(np.prod(shape[1:])) ** -0.5
            self.arrays[name] = self.random.normal(mean, standard_deviation, shape).astype(np.float32)
        return name

    def add_node(self, operator: str, name: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def add_convolution(self, name: str, norm: str, x: str, channels: int, filters: int, size: int, stride: int) -> str:
        weights = self.add_initializer(f"{name}.weight", filters, channels, size, size)
        x = self.add_node("Conv", name, x, weights, kernel_shape=[size] * 2, strides=[stride] * 2, pads=[size // 2] * 4)
        statistics = (
            self.add_initializer(f"{norm}.{part}", filters)
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        return self.add_node("BatchNormalization", norm, x, *statistics)

    def add_block(self, name: str, x: str, channels: int, filters: int) -> str:
        stride, shortcut = filters // channels, x
        if stride > 1:
            shortcut = self.add_convolution(
                f"{name}.downsample.0", f"{name}.downsample.1", x, channels, filters, 1, stride
            )
        x = self.add_convolution(f"{name}.conv1", f"{name}.bn1", x, channels, filters, 3, stride)
        x = self.add_node("Relu", f"{name}.act1", x)
        x = self.add_convolution(f"{name}.conv2", f"{name}.bn2", x, filters, filters, 3, 1)
        return self.add_node("Relu", f"{name}.act2", self.add_node("Add", f"{name}.add", x, shortcut))

    def build_model(self) -> onnx.ModelProto:
        x = self.add_node("Relu", "act1", self.add_convolution("conv1", "bn1", "image", 3, 64, 7, 2))
        x = self.add_node("MaxPool", "maxpool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage, (channels, filters) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
            x = self.add_block(f"layer{stage}.0", x, channels, filters)
            x = self.add_block(f"layer{stage}.1", x, filters, filters)
        x = self.add_node("Flatten", "flatten", self.add_node("GlobalAveragePool", "global_pool", x))
        fc_weights, fc_bias = self.add_initializer("fc.weight", 1000, 512), self.add_initializer("fc.bias", 1000)
        self.add_node("Gemm", "logits", x, fc_weights, fc_bias, transB=1)
        graph = helper.make_graph(
            self.nodes,
            "resnet18",
            [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 224, 224])],
            [helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, [1, 1000])],
            [numpy_helper.from_array(array, name) for name, array in self.arrays.items()],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def download_model() -> tuple[dict[str, Array], list[str]]:
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    # timm's repository does not name the ImageNet classes.
    labels = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_text())["id2label"]
    return weights, [labels[str(index)] for index in range(1000)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--random", action="store_true", help="use random weights, and download nothing")
    arguments = parser.parse_args()
    weights, labels = (None, [f"class {index}" for index in range(1000)]) if arguments.random else download_model()
    builder = ModelBuilder(weights)
    model = builder.build_model()
    arguments.output_directory.mkdir(parents=True, exist_ok=True)
    (arguments.output_directory / "labels.txt").write_text("\n".join(labels) + "\n")
    last_layer = np.vstack([builder.arrays["fc.bias"], builder.arrays["fc.weight"].T])
    last_layer.tofile(arguments.output_directory / "last_layer.bin")
    onnx.save(model, arguments.output_directory / "resnet18.onnx")


if __name__ == "__main__":
    main()
