"""The interface between library adapters and the benchmarks: a prepared convolution, and timers for it."""

import ctypes
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Timer = Callable[[int], float]  # Takes a repeat count, and returns the mean time of one run in seconds.


@dataclass
class PreparedRun:
    """A convolution with its weights packed and its buffers allocated."""

    measure_seconds: Timer
    get_output: Callable[[], np.ndarray]  # NHWC. With an in-place residual, it is valid only after exactly one run.


def make_loop_timer(run: Callable[[], object]) -> Timer:
    """Returns a timer that calls `run` in a Python loop."""

    def measure_seconds(repeat_count: int) -> float:
        start = time.perf_counter()
        for _ in range(repeat_count):
            run()
        return (time.perf_counter() - start) / repeat_count

    return measure_seconds


def make_batch_timer(run_batch: Callable[[int], object]) -> Timer:
    """Returns a timer that calls `run_batch(repeat_count)` once, for adapters that loop in native code."""
    return lambda repeat_count: make_loop_timer(lambda: run_batch(repeat_count))(1) / repeat_count


def get_data_pointer(array: np.ndarray) -> ctypes.c_void_p:
    """The returned pointer holds a reference to `array`."""
    return array.ctypes.data_as(ctypes.c_void_p)
