"""Checks the network's logits against ONNX Runtime. --time also benchmarks convc, ONNX Runtime, OpenVINO and ncnn.

All runtimes compute in f32 at batch size 1, from a normalised image to the logits. Timing rounds are interleaved, so
that system noise affects all runtimes equally. The reported time is the lowest per-round median.
"""

import argparse
import ctypes
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from PIL import Image, ImageOps

Array = NDArray[np.float32]
Runner = Callable[[], Any]  # returns the logits

TOLERANCE = 1e-3
ROUND_COUNT, CALLS_PER_ROUND = 5, 30


def read_image(path: Path) -> Array:
    """Returns the normalised image as NCHW, with shape 1 x 3 x 224 x 224."""
    pixels = np.asarray(ImageOps.fit(Image.open(path).convert("RGB"), (224, 224))) / 255
    return np.ascontiguousarray(
        ((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)[None], "f"
    )


def make_convc_runner(library_path: Path, model_directory: Path, image: Array, threads: int) -> Runner:
    library = ctypes.CDLL(str(library_path.absolute()))
    library.network_create.restype = ctypes.c_void_p
    network = ctypes.c_void_p(library.network_create(bytes(model_directory / "last_layer.bin"), threads))
    if not network:
        sys.exit(f"cannot load the network from {model_directory}")
    nhwc, logits = np.ascontiguousarray(image.transpose(0, 2, 3, 1)), np.empty(1000, np.float32)

    def run() -> Array:
        if status := library.network_run(network, nhwc.ctypes, logits.ctypes):
            sys.exit(f"a convolution returned status {status}")
        return logits

    return run


def make_onnx_runtime_runner(model: Path, image: Array, threads: int) -> Runner:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    inputs = {session.get_inputs()[0].name: image}
    return lambda: session.run(None, inputs)[0]


def make_openvino_runner(model: Path, image: Array, threads: int) -> Runner:
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    settings |= {"ENABLE_HYPER_THREADING": True, "ENABLE_CPU_PINNING": False}
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda: request.infer([image], share_inputs=True, share_outputs=True)[0]


def make_ncnn_runner(model: Path, image: Array, threads: int) -> Runner:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = threads
    for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage", "vulkan_compute"):
        setattr(net.opt, f"use_{option}", False)
    # pnnx is ncnn's model converter. Its Python API requires PyTorch, but its executable does not.
    converter = next(path for directory in sys.path if (path := Path(directory, "pnnx/pnnx")).exists())
    with tempfile.TemporaryDirectory() as temporary_directory:
        Path(temporary_directory, "model.onnx").symlink_to(model.absolute())
        subprocess.run([converter, "model.onnx", "fp16=0"], cwd=temporary_directory, check=True, capture_output=True)
        net.load_param(f"{temporary_directory}/model.ncnn.param")
        net.load_model(f"{temporary_directory}/model.ncnn.bin")

    def run() -> Any:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(image[0]))
            return np.array(extractor.extract("out0")[1])

    return run


def measure_median_milliseconds(run: Runner) -> float:
    time.sleep(0.3)  # Waits for the previous runtime's worker threads to stop spinning.
    times = []
    for _ in range(CALLS_PER_ROUND):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def print_times(runners: dict[str, Runner]) -> None:
    rounds = [{name: measure_median_milliseconds(run) for name, run in runners.items()} for _ in range(ROUND_COUNT)]
    best = {name: min(round_times[name] for round_times in rounds) for name in runners}
    for name, milliseconds in best.items():
        print(f"{name:13} {milliseconds:7.2f} ms  {milliseconds / best['convc']:5.2f}x convc's time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model_directory", "library", "photograph"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--time", action="store_true")
    arguments = parser.parse_args()
    model, image = arguments.model_directory / "resnet18.onnx", read_image(arguments.photograph)
    runners = {
        "convc": make_convc_runner(arguments.library, arguments.model_directory, image, arguments.threads),
        "ONNX Runtime": make_onnx_runtime_runner(model, image, arguments.threads),
    }
    if arguments.time:
        runners["OpenVINO"] = make_openvino_runner(model, image, arguments.threads)
        runners["ncnn"] = make_ncnn_runner(model, image, arguments.threads)
    expected = runners["ONNX Runtime"]().ravel()
    errors = {name: abs(run().ravel() - expected).max() for name, run in runners.items() if name != "ONNX Runtime"}
    for name, error in errors.items():
        print(f"{name}'s logits are within {error:.1e} of ONNX Runtime's")
    if not errors["convc"] <= TOLERANCE:
        sys.exit(f"convc's maximum error, {errors['convc']:.1e}, exceeds the tolerance of {TOLERANCE}")
    if arguments.time:
        print(f"On {arguments.threads} thread(s):")
        print_times(runners)


if __name__ == "__main__":
    main()
