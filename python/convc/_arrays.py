"""Converts array-like arguments to the contiguous arrays that kernels take."""

import io
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from convc import _core

Array = NDArray[Any]


def get_dtype(element_type: str) -> np.dtype[Any]:
    """The NumPy dtype of an element type of a layer, such as f32."""
    if element_type == "bf16":
        import ml_dtypes  # Imported lazily, because it loads more slowly than the rest of the package.

        dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return dtype
    return np.dtype(f"{element_type[0]}{int(element_type[1:]) // 8}")


def as_real_array(name: str, value: ArrayLike) -> Array:
    array = np.asarray(value)
    if array.dtype.kind not in "buif" and array.dtype.name != "bfloat16":
        raise ValueError(f"{name}: the elements are {array.dtype}, not real numbers")
    return array


def is_contiguous(array: Array) -> bool:
    flags = array.flags
    return flags.c_contiguous and flags.aligned


def as_contiguous_array(name: str, value: ArrayLike, dtype: np.dtype[Any]) -> Array:
    """Copies `value` only if a kernel cannot read it. Conversion to an integer `dtype` must be exact."""
    if type(value) is np.ndarray and value.dtype is dtype and is_contiguous(value):
        return value
    array = as_real_array(name, value)
    with np.errstate(invalid="ignore"):
        result: Array = np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED"])
    if dtype.kind in "ui" and array.dtype != dtype and (changed := np.flatnonzero(result != array)).size:
        raise ValueError(f"{name}: element {changed[0]} is {array.flat[changed[0]]}, which {dtype} cannot hold")
    return result


def allocate_output(sizes: _core.Sizes, dtype: np.dtype[Any]) -> Array:
    """Aligns the array to a cache line, which NumPy does not. Stores that straddle two lines are slower."""
    memory = np.empty(sizes.output_bytes + 63, np.uint8)
    return np.ndarray(sizes.output_shape, dtype, memory, _core.get_alignment_offset(memory))


def encode_npy(name: str, value: ArrayLike | None) -> bytes:
    """Serialises `value` for the loader of `convc run`, so that both accept and reject the same arrays."""
    if value is None:
        return b""
    file = io.BytesIO()
    np.save(file, as_real_array(name, value))
    return file.getvalue()
