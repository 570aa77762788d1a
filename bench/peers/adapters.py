"""Adapters that prepare a layer in each benchmarked library.

Weights are packed in advance, and tensors use the library's preferred layout unless the layer has layout=nchw. An
adapter yields one PreparedRun per candidate configuration, and nothing if the library does not support the layer.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from autoscheduler import prepare_adams2019
from generated import GeneratedLibrary
from layer import Layer
from onednn import prepare_onednn
from operands import convert_to_nchw, copy_aligned, get_torch_weights, make_operands, make_poisoned_output
from timing import PreparedRun, make_loop_timer


def make_onnx_model(layer: Layer) -> bytes:
    from onnx import TensorProto, helper, numpy_helper

    constants = {"w": get_torch_weights(layer), "b": make_operands(layer).b}
    nodes = [
        helper.make_node(
            "ConvTranspose" if layer.transposed else "Conv",
            ["x", "w", "b"],
            ["y" if layer.activation == "none" else "sum"],
            group=layer.groups,
            kernel_shape=layer.kernel,
            strides=layer.stride,
            dilations=layer.dilation,
            pads=[*layer.pad_begin, *layer.pad_end],
        )
    ]
    if layer.activation == "relu6":
        constants |= {"low": np.array(0, np.float32), "high": np.array(6, np.float32)}
        nodes.append(helper.make_node("Clip", ["sum", "low", "high"], ["y"]))
    elif layer.activation == "relu":
        nodes.append(helper.make_node("Relu", ["sum"], ["y"]))
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [layer.n, layer.c, layer.h, layer.w])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, [layer.n, layer.k, *layer.output_size])
    graph = helper.make_graph(nodes, "layer", [x], [y], [numpy_helper.from_array(v, k) for k, v in constants.items()])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    return bytes(model.SerializeToString())


def prepare_onnxruntime(layer: Layer, thread_count: int, directory: Path) -> Iterator[PreparedRun]:
    """Uses ONNX Runtime's profiler to exclude the blocked-layout reorders. With layout=nchw, they are included."""
    import onnxruntime as ort

    def create_session(profile: bool, blocked: bool = True) -> ort.InferenceSession:
        options = ort.SessionOptions()
        options.intra_op_num_threads, options.enable_profiling = thread_count, profile
        options.profile_file_prefix = str(directory / "profile")
        if not blocked:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        return ort.InferenceSession(make_onnx_model(layer), options, providers=["CPUExecutionProvider"])

    feed = {"x": convert_to_nchw(make_operands(layer).x)}

    def prepare_end_to_end_run(blocked: bool) -> PreparedRun:
        session, y = create_session(False, blocked), convert_to_nchw(make_poisoned_output(layer))
        binding = session.io_binding()
        binding.bind_cpu_input("x", feed["x"])
        binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
        return PreparedRun(
            make_loop_timer(partial(session.run_with_iobinding, binding)), lambda: y.transpose(0, 2, 3, 1)
        )

    def measure_convolution_seconds(repeat_count: int) -> float:
        profiled_session, run_count = create_session(True), min(repeat_count, 50) + 3
        for _ in range(run_count):
            profiled_session.run(None, feed)
        events = json.loads(Path(profiled_session.end_profiling()).read_text())
        durations = [event["dur"] for event in events if "Conv" in event.get("args", {}).get("op_name", "")]
        return float(np.mean(durations[3:])) * 1e-6

    if layer.transposed:  # ConvTranspose runs in NCHW, so there is no reorder to exclude.
        yield prepare_end_to_end_run(True)
    elif layer.nchw:
        yield from map(prepare_end_to_end_run, (True, False))
    else:
        yield PreparedRun(
            measure_convolution_seconds, lambda: create_session(False).run(None, feed)[0].transpose(0, 2, 3, 1)
        )


def prepare_xnnpack(layer: Layer, thread_count: int, directory: Path) -> Iterator[PreparedRun]:
    """Runs XNNPACK as LiteRT's default CPU backend. Per-channel scales require i8 tensors, so u8 is offset by -128."""
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.interpreter import Interpreter

    data = make_operands(layer)
    x, w, b = data.x, data.w, data.b
    depthwise = layer.groups == layer.c > 1
    weights = w.transpose(1, 2, 3, 0) if depthwise else w.transpose(0, 2, 3, 1)
    options = schema.DepthwiseConv2DOptionsT() if depthwise else schema.Conv2DOptionsT()
    options.depthMultiplier = layer.k // layer.c
    options.strideH, options.strideW = layer.stride
    options.dilationHFactor, options.dilationWFactor = layer.dilation
    options.fusedActivationFunction = {"none": 0, "relu": 1, "relu6": 3}[layer.activation]
    options.padding = schema.Padding.SAME
    if "padding=same" not in layer.descriptor:  # LiteRT has no explicit padding, so the input is padded before timing.
        options.padding = schema.Padding.VALID
        x = np.pad(x, [(0, 0), *zip(layer.pad_begin, layer.pad_end, strict=True), (0, 0)])
    operator_type = schema.BuiltinOperator.DEPTHWISE_CONV_2D if depthwise else schema.BuiltinOperator.CONV_2D
    options_type = schema.BuiltinOptions.DepthwiseConv2DOptions if depthwise else schema.BuiltinOptions.Conv2DOptions
    shapes = [(x.shape, 0), (weights.shape, 1), (b.shape, 2), (layer.output_shape, 0)]
    tensors = [
        schema.TensorT(shape=list(shape), buffer=buffer, name=f"t{i}") for i, (shape, buffer) in enumerate(shapes)
    ]
    if layer.is_quantised:
        x = (x ^ 128).view(np.int8)
        scales = ([1.0], list(data.scale), list(data.scale), [1.0])
        zero_points = (-128, 0, 0, int(layer.values["output_zero"]) - 128)
        for tensor, scale, zero_point in zip(tensors, scales, zero_points, strict=True):
            tensor.type = schema.TensorType.INT32 if tensor is tensors[2] else schema.TensorType.INT8
            tensor.quantization = schema.QuantizationParametersT(
                scale=scale,
                zeroPoint=[zero_point] * len(scale),
                quantizedDimension=3 if depthwise and tensor is tensors[1] else 0,
            )
    graph = schema.SubGraphT(
        tensors=tensors,
        inputs=[0],
        outputs=[3],
        operators=[
            schema.OperatorT(inputs=[0, 1, 2], outputs=[3], builtinOptionsType=options_type, builtinOptions=options)
        ],
    )
    buffers = [schema.BufferT(), *(schema.BufferT(data=np.frombuffer(a.tobytes(), np.uint8)) for a in (weights, b))]
    model = schema.ModelT(
        version=3,
        subgraphs=[graph],
        buffers=buffers,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=operator_type, builtinCode=operator_type)],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    interpreter = Interpreter(model_content=bytes(builder.Output()), num_threads=thread_count)
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, x)

    def get_output() -> np.ndarray:
        y: np.ndarray = interpreter.get_tensor(3)
        return y.view(np.uint8) ^ 128 if layer.is_quantised else y

    yield PreparedRun(make_loop_timer(interpreter.invoke), get_output)


def prepare_ncnn(layer: Layer, thread_count: int, directory: Path) -> Iterator[PreparedRun]:
    """Yields ncnn's default Winograd tile selection, then each forced tile size. A batch runs one image at a time."""
    import ncnn as nc

    data = make_operands(layer)
    x, w, b = data.x, data.w, data.b
    activation = {"none": "", "relu": "9=1", "relu6": "9=3 -23310=2,0.0,6.0"}[layer.activation]
    (kh, kw), (dh, dw), (sh, sw) = layer.kernel, layer.dilation, layer.stride
    operator_type = "ConvolutionDepthWise" if layer.groups > 1 else "Convolution"
    (directory / "net.param").write_text(
        f"7767517\n2 2\nInput in 0 1 x\n{operator_type} conv 1 1 x y "
        f"0={layer.k} 1={kw} 11={kh} 2={dw} 12={dh} 3={sw} 13={sh} 4={layer.pad_begin[1]} 14={layer.pad_begin[0]} "
        f"15={layer.pad_end[1]} 16={layer.pad_end[0]} 5=1 6={w.size} 7={layer.groups} {activation}\n"
    )
    (directory / "net.bin").write_bytes(bytes(4) + w.tobytes() + b.tobytes())
    max_vector_width = 16 if "avx512f" in Path("/proc/cpuinfo").read_text() else 8
    pack_width = next(
        pack_width for pack_width in (16, 8, 4, 1) if pack_width <= max_vector_width and layer.c % pack_width == 0
    )
    has_winograd = layer.kernel == (3, 3) and layer.stride == layer.dilation == (1, 1) and layer.groups == 1
    nchw_input, pool = convert_to_nchw(x), nc.PoolAllocator()
    for tiles in ["246", "2", "4", "6"] if has_winograd else ["246"]:
        net = nc.Net()
        net.opt.num_threads = thread_count
        for precision_option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage"):
            setattr(net.opt, f"use_{precision_option}", False)
        for tile in "246":
            setattr(net.opt, f"use_winograd{tile}3_convolution", tile in tiles)
        net.load_param(str(directory / "net.param"))
        net.load_model(str(directory / "net.bin"))
        images = [nc.convert_packing(nc.Mat(image).clone(), pack_width, net.opt) for image in nchw_input]
        net.opt.blob_allocator = pool  # With its default pool, or no output Mat, ncnn copies each output.

        def run(keep_packed: int = 1, net: nc.Net = net, images: list[nc.Mat] = images) -> list[nc.Mat]:
            outputs = [nc.Mat() for _ in images]
            for image, output in zip(images, outputs):  # noqa: B905 (this loop is timed)
                extractor = net.create_extractor()
                extractor.input("x", image)
                extractor.extract("y", output, keep_packed)
            return outputs

        yield PreparedRun(make_loop_timer(run), lambda: np.stack([np.array(y) for y in run(0)]).transpose(0, 2, 3, 1))


def prepare_mnn(layer: Layer, thread_count: int, directory: Path) -> Iterator[PreparedRun]:
    import MNN

    source, converted = directory / "net.onnx", directory / "net.mnn"
    source.write_bytes(make_onnx_model(layer))
    arguments = [
        "mnnconvert",
        "-f",
        "ONNX",
        "--modelFile",
        str(source),
        "--MNNModel",
        str(converted),
        "--keepInputFormat=0",
    ]
    subprocess.run(
        [sys.executable, "-c", f"import _tools; _tools.mnnconvert({arguments})"], check=True, capture_output=True
    )
    interpreter = MNN.Interpreter(str(converted))
    session = interpreter.createSession({"numThread": thread_count, "precision": "high"})
    x = convert_to_nchw(make_operands(layer).x)

    def make_tensor(array: np.ndarray) -> MNN.Tensor:
        return MNN.Tensor(array.shape, MNN.Halide_Type_Float, array, MNN.Tensor_DimensionType_Caffe)

    def get_output() -> np.ndarray:
        interpreter.getSessionInput(session).copyFrom(make_tensor(x))
        interpreter.runSession(session)
        y = make_tensor(np.zeros((layer.n, layer.k, *layer.output_size), np.float32))
        interpreter.getSessionOutput(session).copyToHostTensor(y)
        return np.array(y.getNumpyData()).transpose(0, 2, 3, 1)

    yield PreparedRun(make_loop_timer(lambda: interpreter.runSession(session)), get_output)


def prepare_opencv(layer: Layer, thread_count: int, directory: Path) -> Iterator[PreparedRun]:
    """Supports only layers that filter2D can express. A filter bank takes one call per filter."""
    import cv2

    borders = {
        "zero": cv2.BORDER_CONSTANT,
        "reflect": cv2.BORDER_REFLECT_101,
        "symmetric": cv2.BORDER_REFLECT,
        "replicate": cv2.BORDER_REPLICATE,
    }
    depths = {"f32": cv2.CV_32F, "u8": cv2.CV_8U, "u16": cv2.CV_16U, "i16": cv2.CV_16S}
    is_same_size_filter = (
        layer.n == 1 and layer.stride == layer.dilation == (1, 1) and layer.output_size == (layer.h, layer.w)
    )
    if (
        is_same_size_filter
        and layer.activation == "none"
        and layer.k <= 4
        and layer.c == layer.groups
        and layer.c in (1, layer.k)
    ):
        cv2.setNumThreads(thread_count)
        data, border, depth = make_operands(layer), borders[layer.values["border"]], depths[layer.values["output_type"]]
        outputs = [copy_aligned(y) for y in np.split(make_poisoned_output(layer)[0], layer.k // layer.c, axis=2)]

        def run() -> None:
            for k, y in enumerate(outputs):
                cv2.filter2D(data.x[0], depth, data.w[k, 0], y, layer.pad_begin[::-1], float(data.b[k]), border)

        yield PreparedRun(make_loop_timer(run), lambda: np.concatenate(outputs, axis=2)[None])


def prepare_convc(layer: Layer, thread_count: int, directory: Path) -> Iterator[PreparedRun]:
    yield GeneratedLibrary([layer], thread_count, directory).prepare_run(layer)


# The default libraries of bench/peers/run.
LIBRARIES = {
    "convc": prepare_convc,
    "onednn": prepare_onednn,
    "onnxruntime": prepare_onnxruntime,
    "xnnpack": prepare_xnnpack,
    "ncnn": prepare_ncnn,
    "mnn": prepare_mnn,
    "opencv": prepare_opencv,
}
ADAPTERS = LIBRARIES | {"adams2019": prepare_adams2019}
