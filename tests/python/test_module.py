"""convc.conv2d and convc.Conv2D."""

import json
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import convc
import ml_dtypes
import numpy as np
import pytest
from models import SHARED, make_random

LAYER = "input=1x9x8x4 filters=6 kernel=3 padding=same"
X, W = make_random(1, 9, 8, 4), make_random(3, 3, 4, 6)


def compute_reference(x, w, strides=(1, 1), pads=((1, 1), (1, 1)), dilations=(1, 1)):
    """A NumPy reference convolution for NHWC input and HWIO weights."""
    padded = np.pad(np.asarray(x, np.float64), [(0, 0), *pads, (0, 0)])
    extents = [(size - 1) * step + 1 for size, step in zip(w.shape, dilations, strict=False)]
    windows = np.lib.stride_tricks.sliding_window_view(padded, extents, axis=(1, 2))
    windows = windows[:, :: strides[0], :: strides[1], :, :: dilations[0], :: dilations[1]]
    groups = padded.shape[-1] // w.shape[2]
    parts = zip(np.split(windows, groups, axis=3), np.split(w, groups, axis=3), strict=True)
    return np.concatenate([np.einsum("nyxcij,ijco->nyxo", *part) for part in parts], axis=3)


def assert_close(actual, expected, tolerance=1e-4):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual.astype(np.float64), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    ("arguments", "reference_arguments"),
    [
        ({"strides": [1, 2, 2, 1], "padding": "SAME"}, {"strides": (2, 2), "pads": ((1, 1), (0, 1))}),
        ({"strides": [2, 1], "padding": "VALID"}, {"strides": (2, 1), "pads": ((0, 0), (0, 0))}),
        ({"strides": [1], "padding": [[0, 0], [0, 1], [2, 3], [0, 0]]}, {"pads": ((0, 1), (2, 3))}),
        ({"strides": 1, "padding": "same", "dilations": [1, 2, 1, 1]}, {"pads": ((2, 2), (1, 1)), "dilations": (2, 1)}),
    ],
)
def test_conv2d_takes_tensorflows_arguments(arguments, reference_arguments):
    assert_close(convc.conv2d(X, W, **arguments), compute_reference(X, W, **reference_arguments))


def test_conv2d_in_nchw_with_groups():
    w = make_random(3, 3, 2, 6)
    y = convc.conv2d(X.transpose(0, 3, 1, 2), w, [1, 1, 2, 1], [[0, 0], [0, 0], [1, 0], [0, 2]], "NCHW")
    assert_close(y.transpose(0, 2, 3, 1), compute_reference(X, w, (2, 1), ((1, 0), (0, 2))))


def test_conv2d_takes_any_array_like_and_any_batch():
    unaligned = np.frombuffer(b"." + X.tobytes(), np.float32, offset=1).reshape(X.shape)
    for x in (X.tolist(), X.astype(">f8"), np.asfortranarray(X), memoryview(X), unaligned):
        assert_close(convc.conv2d(x, W.tolist(), 1, "SAME"), compute_reference(X, W))
    assert_close(
        convc.conv2d(np.stack([X, -X]), W, 1, "SAME"), np.stack([compute_reference(X, W), compute_reference(-X, W)])
    )
    assert convc.conv2d(X[:0], W, 1, "SAME").shape == (0, 9, 8, 6)
    for dtype in (np.float16, ml_dtypes.bfloat16):
        y = convc.conv2d(X.astype(dtype), W, 1, "SAME")
        assert y.dtype == dtype
        assert_close(y, compute_reference(X.astype(dtype), W), 0.04)


def test_conv2d_caches_the_kernel_but_not_the_weights():
    w = W.copy()
    convc.conv2d(X, w, 1, "SAME")
    compiled = convc._layer.get_cached_kernel.cache_info().misses
    w *= 2
    assert_close(convc.conv2d(X, w, 1, "SAME"), compute_reference(X, w))
    assert convc._layer.get_cached_kernel.cache_info().misses == compiled


@pytest.mark.skipif(not (SHARED / "golden").exists(), reason="no ../shared/golden")
def test_image_filters_match_opencv():
    cases = [case for case in (SHARED / "golden/image").iterdir() if np.load(case / "expected.npy").dtype.kind in "ui"]
    assert cases
    for case in cases:
        arrays = [np.load(file) for name in ("weights", "bias") if (file := case / f"{name}.npy").exists()]
        layer = convc.Conv2D((case / "layer.txt").read_text().partition("#")[0], *arrays)
        np.testing.assert_array_equal(layer(np.load(case / "input.npy")), np.load(case / "expected.npy"), strict=True)


def test_infers_keys_from_arrays_and_accepts_dynamic_sizes():
    layer = convc.Conv2D("input=?x?x?x4 padding=same input_pitch=8", W, np.arange(6), threads=2)
    assert "filters=6 kernel=3" in layer.layer
    for x in (X, make_random(2, 30, 17, 4), make_random(1, 5, 5, 8)[..., 2:6]):
        assert_close(layer(x), compute_reference(x, W) + np.arange(6))


def test_out_may_be_the_residual_or_a_slice():
    layer = convc.Conv2D(f"{LAYER} residual=true", W)
    residual = make_random(1, 9, 8, 6)
    expected = compute_reference(X, W) + residual
    wide = np.zeros((1, 9, 8, 10), np.float32)
    layer(X, residual, out=wide[..., 4:])
    assert_close(wide, np.pad(expected, [(0, 0)] * 3 + [(4, 0)]))
    assert layer(X, residual, out=residual) is residual
    assert_close(residual, expected)


def test_contiguous_input_is_not_copied():
    x, out = make_random(1, 200, 200, 4), np.empty((1, 200, 200, 6), np.float32)
    x.flags.writeable = False
    layer = convc.Conv2D("input=?x?x?x4 padding=same", W)
    tracemalloc.start()
    layer(x, out=out)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 10


def test_threads_may_compile_and_share_layers():
    shared = convc.Conv2D("input=?x?x?x4 padding=same", W, threads=2)

    def convolve_repeatedly(size):
        x = make_random(1, 60 + size, 70, 4)
        expected = compute_reference(x, W)
        assert_close(convc.conv2d(x, W, 1, "SAME"), expected)
        for _ in range(50):
            assert_close(shared(x), expected)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(convolve_repeatedly, range(4)))


def test_kernel_releases_the_gil():
    x, out = make_random(1, 400, 400, 32), np.empty((1, 400, 400, 32), np.float32)
    layer = convc.Conv2D("input=1x400x400x32 padding=same", make_random(7, 7, 32, 32))
    with ThreadPoolExecutor(1) as pool:
        for _ in range(20):
            out[...] = np.nan
            call = pool.submit(layer, x, out=out)
            while not call.done():
                if np.isnan(out[0, [0, -1], [0, -1], 0]).sum() == 1:
                    return  # This thread saw the output half written.
                time.sleep(0)
    pytest.fail("the GIL was held")


def test_plans_come_from_records_or_are_forced(run):
    plan = run("convc", "explain", LAYER, "--plans").splitlines()[-1]
    assert convc.Conv2D(LAYER, W, plan=plan).plan == plan != convc.Conv2D(LAYER, W).plan
    run("convc", "tune", LAYER, "--db", "db.jsonl", "--budget", "0.1")
    record = json.loads(Path("db.jsonl").read_text())
    Path("db.jsonl").write_text(json.dumps(record | {"plan": plan}) + "\nnot a record\n")
    with pytest.warns(UserWarning, match="db.jsonl:2"):
        assert convc.Conv2D(LAYER, W, db=Path("db.jsonl")).plan == plan
    Path("db.jsonl").write_text(json.dumps(record | {"plan": plan, "cold_weights": True}))
    assert convc.Conv2D(LAYER, W, db="db.jsonl", cold_weights=True).plan == plan
    assert convc.Conv2D(LAYER, W, db="db.jsonl").plan != plan


def test_the_module_leaves_signal_handlers_unchanged():
    script = r"""
import re, numpy as np
from pathlib import Path
def get_signal_masks():
    masks = re.findall(r"Sig(?:Blk|Ign|Cgt):\s*(\w+)", Path("/proc/self/status").read_text())
    return [int(mask, 16) & 0x7FFFFFFF for mask in masks]  # signals from 32 up belong to the C library
original = get_signal_masks()
import convc
convc.conv2d(np.ones((1, 2, 2, 8)), np.ones((1, 1, 8, 8)), threads=2)
assert len(original) == 3 and get_signal_masks() == original
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_invalid_layer_has_the_same_message_as_the_command(run):
    layer_text = f"{LAYER} groops=2"
    with pytest.raises(ValueError) as error:
        convc.Conv2D(layer_text, W)
    assert run("convc", "explain", layer_text, status=2) == f"convc: {error.value}\n"


ALIASED = np.zeros((1, 9, 8, 4), np.float32)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: convc.Conv2D(LAYER, W.transpose(3, 2, 0, 1)), "weights=oihw would fit"),
        (lambda: convc.Conv2D("input=1x32x32x3", np.ones((16, 3, 3, 3))), "kernel=16x3.*kernel=3x3 with weights=oihw"),
        (lambda: convc.Conv2D("input=1x9x9x3 groups=3", np.ones((1, 3, 3, 3))), "kernel=1x3.*kernel=3x3 in TFLite"),
        (lambda: convc.Conv2D(LAYER, W * np.nan), "weights: element 0 is not finite"),
        (lambda: convc.Conv2D(f"{LAYER} bias=true", W), "needs bias"),
        (lambda: convc.Conv2D(LAYER, W, np.ones(5)), "bias: the shape is 5"),
        (lambda: convc.Conv2D(LAYER, W, threads=0), "threads is 0"),
        (lambda: convc.Conv2D("filters=6", W), "needs input="),
        (lambda: convc.Conv2D(LAYER, W)(X.transpose(0, 2, 1, 3)), "1x8x9x4, but the layer's input is 1x9x8x4"),
        (lambda: convc.Conv2D(LAYER, W)(X[0]), "4 axes"),
        (lambda: convc.Conv2D(LAYER, W)(X * 1j), "not real numbers"),
        (lambda: convc.Conv2D(LAYER, W)(X, np.ones((1, 9, 8, 6))), "needs residual=true"),
        (lambda: convc.Conv2D(f"{LAYER} residual=true", W)(X), "none was given"),
        (lambda: convc.Conv2D(LAYER, W)(X, out=np.empty((1, 9, 8, 6))), "float32"),
        (lambda: convc.Conv2D("input=1x9x8x4 padding=same", W[..., :4])(ALIASED, out=ALIASED), "overlap"),
        (lambda: convc.Conv2D(f"{LAYER} input_type=u8", W)(X), "uint8 cannot hold"),
        (lambda: convc.Conv2D("input=1x?x?x4", W)(X[:, :2]), "more than the padded input"),
        (lambda: convc.conv2d(X, W, [2, 1, 1, 1], "SAME"), "strides"),
        (lambda: convc.conv2d(X, W, 1.5, "SAME"), "strides"),
        (lambda: convc.conv2d(X, W, 0, "SAME"), "stride is 0"),
        (lambda: convc.conv2d(X, W, 1, "SAME bias=true"), "padding"),
        (lambda: convc.conv2d(X, W, 1, [[1, 1]] * 4), "batch"),
        (lambda: convc.conv2d(X, W, 1, "SAME", "NWC"), "data_format"),
        (lambda: convc.conv2d(X, W[:, :, :3], 1, "SAME"), "take 3 channels"),
        (lambda: convc.conv2d(X, W * np.inf, 1, "SAME"), "finite"),
    ],
)
def test_bad_arguments_are_value_errors(action, message):
    with pytest.raises(ValueError, match=message):
        action()
