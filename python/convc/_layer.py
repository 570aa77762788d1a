"""Conv2D: a layer that is compiled and packed once."""

import functools
import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from convc import _core
from convc._arrays import Array, allocate_output, as_contiguous_array, encode_npy, get_dtype, is_contiguous

FilePath = str | os.PathLike[str]


@functools.lru_cache(maxsize=512)
def get_cached_kernel(layer_text: str, threads: int, plan: str = "", cold_weights: bool = False) -> _core.Kernel:
    return _core.Kernel(layer_text, threads, [], plan, cold_weights)


class Conv2D:
    """A convolution with its weights. Any number of threads may call it at once.

    `layer` is a string of key=value pairs; `filters`, `kernel` and `bias` are inferred from the arrays if omitted.
    `threads` is the thread count of each call. `db` names files of tuning records, `plan` forces a line of
    `convc explain --plans`, and `cold_weights` acts as `--cold-weights`. Invalid input raises ValueError.
    """

    layer: str
    """The layer's key=value pairs, including the inferred ones."""
    plan: str

    def __init__(
        self,
        layer: str,
        weights: ArrayLike,
        bias: ArrayLike | None = None,
        scale: ArrayLike | None = None,
        *,
        threads: int = 1,
        db: FilePath | Sequence[FilePath] = (),
        plan: str = "",
        cold_weights: bool = False,
    ) -> None:
        self.layer, *arrays = _core.infer_layer(
            layer, encode_npy("weights", weights), encode_npy("bias", bias), encode_npy("scale", scale)
        )
        files = [os.fspath(file) for file in ([db] if isinstance(db, str | os.PathLike) else db)]
        # Records may change on disk, so a kernel that depends on them is not cached.
        if files:
            kernel = _core.Kernel(self.layer, threads, files, plan, cold_weights)
        else:
            kernel = get_cached_kernel(self.layer, threads, plan, cold_weights)
        self.plan = kernel.plan
        self._packed = kernel.pack(*arrays)
        self._compute_sizes = functools.lru_cache(maxsize=16)(kernel.compute_sizes)
        self._input_dtype, self._output_dtype = get_dtype(kernel.input_type), get_dtype(kernel.output_type)

    def __call__(self, x: ArrayLike, residual: ArrayLike | None = None, *, out: Array | None = None) -> Array:
        """Returns the output, which is `out` if that is given. `out` may be `residual`, but must not overlap `x`."""
        x = as_contiguous_array("input", x, self._input_dtype)
        sizes = self._compute_sizes(x.shape)
        shape, dtype = sizes.output_shape, self._output_dtype
        if residual is not None:
            residual = as_contiguous_array("residual", residual, dtype)
            if residual.shape != shape:
                raise ValueError(f"residual: the shape is {residual.shape}, but the layer's output is {shape}")
        if out is not None:
            if not (isinstance(out, np.ndarray) and out.shape == shape and out.dtype == dtype and out.flags.writeable):
                raise ValueError(f"out must be a writable NumPy array of shape {shape} and type {dtype}")
            if is_contiguous(out):
                self._packed.run(sizes, x, residual, out)
            else:
                out[...] = self(x, residual)
            return out
        out = allocate_output(sizes, dtype)
        self._packed.run(sizes, x, residual, out)
        return out

    def __repr__(self) -> str:
        return f"Conv2D({self.layer!r})"
