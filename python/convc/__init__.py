"""2-D convolutions on NumPy arrays, with kernels that are compiled for the host CPU on first use."""

from convc._core import __version__
from convc._functional import conv2d
from convc._layer import Conv2D

__all__ = ["Conv2D", "__version__", "conv2d"]
