"""Parses layer descriptors with static shapes, and computes their padding and output sizes."""

from dataclasses import dataclass, replace
from pathlib import Path

Pair = tuple[int, int]

DEFAULTS = {
    "stride": "1",
    "dilation": "1",
    "groups": "1",
    "padding": "valid",
    "border": "zero",
    "layout": "nhwc",
    "residual": "false",
    "activation": "none",
    "input_type": "f32",
    "output_type": "f32",
    "weight_type": "f32",
    "output_zero": "0",
    "transposed": "false",
    "input_pitch": "",
    "output_pitch": "",
}
OTHER_KEYS = {"input", "filters", "kernel", "bias", "accuracy"}


def parse_pair(value: str) -> Pair:
    parts = [int(part) for part in value.split("x")]
    return parts[0], parts[-1]


@dataclass(unsafe_hash=True)
class Layer:
    name: str
    descriptor: str
    dynamic_keys: tuple[str, ...] = ()  # Of input, input_pitch and output_pitch: those that convc gets at run time.

    def __post_init__(self) -> None:
        self.specified_values = dict(token.split("=") for token in self.descriptor.split())
        if unknown := self.specified_values.keys() - DEFAULTS.keys() - OTHER_KEYS:
            raise ValueError(f"{self.name}: the benchmarks do not support the keys {', '.join(sorted(unknown))}")
        values = self.values = DEFAULTS | self.specified_values
        self.nchw, self.transposed = values["layout"] == "nchw", values["transposed"] == "true"
        self.activation, self.residual = values["activation"], values["residual"]
        self.is_quantised = values["weight_type"] == "i8"
        self.in_place = self.residual != "false" and "inplace" in self.name  # The output aliases the residual.
        self.n, *sizes = (int(size) for size in values["input"].split("x"))
        self.h, self.w, self.c = (*sizes[1:], sizes[0]) if self.nchw else sizes
        self.k, self.groups = int(values["filters"]), int(values["groups"])
        self.kernel, self.stride, self.dilation = (
            parse_pair(values["kernel"]),
            parse_pair(values["stride"]),
            parse_pair(values["dilation"]),
        )
        self.pad_begin, self.pad_end, self.output_size = zip(
            self.compute_axis_geometry(0), self.compute_axis_geometry(1), strict=True
        )

    def compute_axis_geometry(self, axis: int) -> tuple[int, int, int]:
        """Returns the leading padding, the trailing padding and the output size of `axis` (0 is H, 1 is W)."""
        size, stride, padding = (self.h, self.w)[axis], self.stride[axis], self.values["padding"]
        extent = (self.kernel[axis] - 1) * self.dilation[axis] + 1
        if padding == "same":
            total = max(0, extent - stride if self.transposed else (-(-size // stride) - 1) * stride + extent - size)
        else:
            total = 0 if padding == "valid" else 2 * parse_pair(padding)[axis]
        output_size = stride * (size - 1) + extent - total if self.transposed else (size + total - extent) // stride + 1
        return total // 2, total - total // 2, output_size

    @property
    def output_shape(self) -> tuple[int, ...]:
        """In NHWC order, regardless of the layer's layout."""
        return (self.n, *self.output_size, self.k)

    @property
    def flops(self) -> int:
        rows, columns = (self.h, self.w) if self.transposed else self.output_size
        return 2 * self.n * rows * columns * self.k * self.kernel[0] * self.kernel[1] * self.c // self.groups

    def format_descriptor(self, **overrides: str) -> str:
        """Returns the descriptor with `overrides` applied. An empty value resets a key to its default."""
        return " ".join(f"{key}={value}" for key, value in (self.specified_values | overrides).items() if value)

    def replace_keys(self, **overrides: str) -> "Layer":
        return replace(self, descriptor=self.format_descriptor(**overrides))


def read_layers(path: Path) -> list[Layer]:
    lines = (line.partition("#")[0].split(None, 1) for line in path.read_text().splitlines())
    return [Layer(name, descriptor.strip()) for name, descriptor in filter(None, lines)]
