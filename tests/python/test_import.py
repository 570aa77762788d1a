"""convc import, and --model on the other commands. Every imported layer is compared with ONNX Runtime."""

import json
import re
from pathlib import Path

import convc
import numpy as np
import onnx
import pytest
from models import SHARED, evaluate_with_onnxruntime, make_model, make_random


def read_layers():
    lines = Path("out/layers.txt").read_text().splitlines()
    return dict(line.split(" ", 1) for line in lines if not line.startswith("#"))


def check_against_runtime(path, x):
    layers, graph = read_layers(), json.loads(Path("out/graph.json").read_text())
    names = {layer[role] for layer in graph for role in ("input", "residual", "output") if layer[role]}
    values = evaluate_with_onnxruntime(path, {onnx.load(path).graph.input[0].name: x}, sorted(names))
    assert [layer["name"] for layer in graph] == list(layers)
    for layer in graph:
        name = layer["name"]
        order = (0, 1, 2, 3) if "layout=nchw" in layers[name] else (0, 2, 3, 1)
        x, residual, expected = (
            layer[role] and values[layer[role]].transpose(order) for role in ("input", "residual", "output")
        )
        conv = convc.Conv2D(layers[name], np.load(f"out/{name}.weights.npy"), np.load(f"out/{name}.bias.npy"))
        np.testing.assert_allclose(
            conv(x, residual), expected, rtol=0, atol=1e-4 * max(1, abs(expected).max()), err_msg=name
        )


@pytest.fixture
def import_and_check(run):
    """Imports and checks a model. Returns the operators fused into each layer, and the report."""

    def import_and_check(model, *flags, shape=(1, 4, 9, 8), **save_options):
        onnx.save(model, "model.onnx", **save_options)
        report = run("convc", "import", "model.onnx", "-o", "out", *flags)
        check_against_runtime("model.onnx", 3 * make_random(*shape))
        return [line.split(None, 1)[1] for line in report.splitlines()[1 : 1 + len(read_layers())]], report

    return import_and_check


@pytest.mark.skipif(not (SHARED / "models").exists(), reason="no ../shared/models")
@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
def test_imports_a_pytorch_model(import_and_check, layout):
    model = onnx.load(SHARED / "models/tiny_segmenter.onnx")
    fused, report = import_and_check(model, "--layout", layout, shape=(1, 3, 48, 64))
    assert len(fused) == 7
    assert fused[2:4] == ["Conv + BatchNormalization + Add + Relu", "Conv + Sigmoid + Mul"]
    assert "1 node(s) are not compiled:\n  MaxPool '/pool/MaxPool'\n" in report


CONSTANTS = {
    "variance": make_random(4) ** 2 + np.float32(0.1),
    "column": make_random(4, 1, 1),
    "row": make_random(8),
    "zero": np.float32(0),
    "three": np.float32(3),
    "six": np.float32(6),
}
RELU6_OF_X_PLUS_3 = "a = Add(c, three) r = Clip(a, zero, six)"


@pytest.mark.parametrize(
    ("nodes", "fused", "key_values"),
    [
        ("n = BatchNormalization(c, b, b, b, variance) y = Relu(n)", "BatchNormalization + Relu", "activation=relu"),
        ("m = Mul(column, c) a = Add(m, column) y = Sub(a, six)", "Mul + Add + Sub", "bias=true"),
        ("r = Relu(c) y = Clip(r, zero, six)", "Relu + Clip", "activation=relu6"),
        ('y = Clip(c, "", six)', "Clip", "activation=clamp:-3.4028235e+38:6"),
        ("y = LeakyRelu<alpha=0.1>(c)", "LeakyRelu", "activation=leaky_relu:0.1"),
        ("s = Sigmoid(c) y = Mul(s, c)", "Sigmoid + Mul", "activation=silu"),
        ("y = HardSwish(c)", "HardSwish", "activation=hardswish"),
        ("s = HardSigmoid<alpha=0.16666667>(c) y = Mul(c, s)", "HardSigmoid + Mul", "activation=hardswish"),
        (f"{RELU6_OF_X_PLUS_3} d = Div(r, six) y = Mul(c, d)", "Add + Clip + Div + Mul", "activation=hardswish"),
        (f"{RELU6_OF_X_PLUS_3} m = Mul(r, c) y = Div(m, six)", "Add + Clip + Mul + Div", "activation=hardswish"),
        ("a = Add(x, c) y = Gelu(a)", "Add + Gelu", "residual=true activation=gelu"),
        ("r = Relu(c) y = Add(r, x)", "Relu + Add", "activation=relu residual=after"),
        # In these cases, fusing further would change the result or drop a value that another node reads.
        ("r = Relu(c) y = Concat<axis=1>(r, c)", "", "bias=true"),
        ("s = Sigmoid(c) m = Mul(s, c) y = Add(m, s)", "", "bias=true"),
        ("s = HardSigmoid(c) y = Mul(c, s)", "", "bias=true"),
        (f"{RELU6_OF_X_PLUS_3} d = Div(r, three) y = Mul(c, d)", "", "bias=true"),
        ("y = Add(c, c)", "", "bias=true"),
        ("y = Add(c, row)", "", "bias=true"),
        ("y = Sub(column, c)", "", "bias=true"),
        ("p = GlobalAveragePool(x) y = Add(c, p)", "", "bias=true"),
        ('y = Gelu<approximate="tanh">(c)', "", "bias=true"),
        ("top = ReduceMax<keepdims=0>(x) y = Clip(c, zero, top)", "", "bias=true"),
        ("r = Relu(c) y = BatchNormalization(r, b, b, b, variance)", "Relu", "activation=relu"),
    ],
)
def test_fusion_patterns(import_and_check, nodes, fused, key_values):
    actual, _ = import_and_check(make_model(f"c = Conv<pads=[1,1,1,1]>(x, w, b) {nodes}", **CONSTANTS))
    assert actual == [f"Conv + {fused}" if fused else "Conv"]
    assert read_layers()["conv"].endswith(key_values)


def test_model_outputs_and_subgraph_inputs_are_not_fused_away(import_and_check):
    assert import_and_check(make_model("c = Conv(x, v) y = Relu(c)", outputs="y, c"))[0] == ["Conv"]
    branches = "then_branch = t () => (p) { p = Neg(c) }, else_branch = e () => (q) { q = Abs(x) }"
    model = make_model(f"c = Conv(x, v) r = Relu(c) i = If<{branches}>(flag) y = Mul(i, r)", flag=True)
    assert import_and_check(model)[0] == ["Conv"]


def test_add_of_two_convolutions_fuses_into_the_later_one(import_and_check):
    fused, _ = import_and_check(make_model("p = Conv<pads=[1,1,1,1]>(x, w) q = Conv(x, v) a = Add(p, q) y = Relu(a)"))
    assert fused == ["Conv", "Conv + Add + Relu"]


@pytest.mark.parametrize(
    "node",
    [
        "Conv<pads=[0,1,2,3], strides=[2,1], dilations=[1,2]>(x, w)",
        'Conv<auto_pad="SAME_UPPER", strides=[2,2]>(x, w)',
        'Conv<auto_pad="SAME_LOWER", strides=[2,2]>(x, w)',
        "Conv<group=2>(x, halves)",
        "ConvTranspose<pads=[0,1,2,0], strides=[2,3], output_padding=[1,0]>(x, w)",
        "ConvTranspose<group=2, strides=[2,2]>(x, halves)",
        'ConvTranspose<auto_pad="SAME_UPPER", strides=[2,2]>(x, w)',
        'ConvTranspose<auto_pad="SAME_LOWER", strides=[2,2]>(x, w)',
        "ConvTranspose<output_shape=[18,15], strides=[2,2]>(x, w)",
    ],
)
def test_geometry_with_a_batch_norm_folded_in(import_and_check, node):
    nodes = f"c = {node} y = BatchNormalization(c, b, b, b, variance)"
    fused, _ = import_and_check(make_model(nodes, halves=make_random(4, 2, 3, 2), **CONSTANTS))
    assert fused[0].endswith("+ BatchNormalization")


def test_folds_computed_weights_and_shapes(import_and_check):
    nodes = """nchw = Transpose<perm=[0,3,1,2]>(x)  oihw = Transpose<perm=[3,2,0,1]>(hwio)
               shape = Shape(nchw)  sizes = Mul(shape, factors)  large = Resize(nchw, "", "", sizes)
               y = Conv(large, oihw)"""
    model = make_model(nodes, "float[n,9,8,4] x", hwio=make_random(3, 2, 4, 5), factors=np.array([1, 1, 2, 2]))
    _, report = import_and_check(model, shape=(1, 9, 8, 4))
    assert read_layers()["conv"].startswith("input=1x18x16x4 filters=5 kernel=3x2")
    assert "2 node(s) are not compiled" in report


def test_external_weights_and_symbolic_sizes(import_and_check, run):
    model = make_model("y = Conv(x, w, b)", "float[n,4,h,wide] x")
    save_options = {"save_as_external_data": True, "location": "weights.data", "size_threshold": 0}
    import_and_check(model, "--input-shape", "2x4x7x5", shape=(2, 4, 7, 5), **save_options)
    assert "--input-shape" in run("convc", "import", "model.onnx", "-o", "other", status=2)
    assert "4 axes" in run("convc", "import", "model.onnx", "-o", "other", "--input-shape", "7x5", status=2)
    Path("weights.data").unlink()
    assert "weights.data" in run("convc", "import", "model.onnx", "-o", "other", "--input-shape=1x4x7x5", status=2)
    assert not Path("other").exists()


def save_with_external_data(path, location="weights.data"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(make_model("y = Conv(x, w, b)"), path, save_as_external_data=True, location=location, size_threshold=0)


def set_external_entry(path, key, value):
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        next(entry for entry in tensor.external_data if entry.key == key).value = value
    Path(path).write_bytes(model.SerializeToString())


def make_symlink(path, target):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).symlink_to(target)


@pytest.mark.parametrize("uses_shared_blobs", [False, True])
def test_reads_the_hugging_face_cache_layout(run, uses_shared_blobs):
    save_with_external_data("hub/repo/blobs/1111")
    blob = Path("hub/repo/blobs/2222")
    if uses_shared_blobs:
        Path("hub/blobs/33").mkdir(parents=True)
        Path("hub/repo/blobs/weights.data").rename("hub/blobs/33/3333")
        blob.symlink_to("../../blobs/33/3333")
    else:
        Path("hub/repo/blobs/weights.data").rename(blob)
    make_symlink("hub/repo/snapshots/main/onnx/model.onnx", "../../../blobs/1111")
    make_symlink("hub/repo/snapshots/main/onnx/weights.data", "../../../blobs/2222")
    run("convc", "import", "hub/repo/snapshots/main/onnx/model.onnx", "-o", "out")
    np.testing.assert_array_equal(np.load("out/conv.weights.npy"), make_random(4, 4, 3, 3))
    np.testing.assert_array_equal(np.load("out/conv.bias.npy"), make_random(4))


def test_reads_hard_linked_data_beside_the_target_of_a_linked_model(run):
    save_with_external_data("store/model.onnx")
    Path("backup.data").hardlink_to("store/weights.data")
    make_symlink("project/model.onnx", "../store/model.onnx")
    run("convc", "import", "project/model.onnx", "-o", "out")
    np.testing.assert_array_equal(np.load("out/conv.weights.npy"), make_random(4, 4, 3, 3))


def test_rejects_external_data_outside_the_model_directory_or_its_file(run):
    save_with_external_data("model/model.onnx")
    Path("private.data").write_bytes(Path("model/weights.data").read_bytes())
    make_symlink("model/link.data", "../private.data")
    make_symlink("model/parent", "..")
    for location, message in [
        ("../private.data", "must be a relative path"),
        (str(Path("private.data").absolute()), "must be a relative path"),
        ("link.data", "outside the model's directory"),
        ("parent/private.data", "outside the model's directory"),
        ("", "not a regular file"),
    ]:
        set_external_entry("model/model.onnx", "location", location)
        assert message in run("convc", "import", "model/model.onnx", "-o", "out", status=2)
    set_external_entry("model/model.onnx", "location", "weights.data")
    set_external_entry("model/model.onnx", "length", str(10**15))
    assert f"needs {10**15} at offset 0" in run("convc", "import", "model/model.onnx", "-o", "out", status=2)


def list_names(directory):
    return sorted(path.name for path in Path(directory).iterdir())


@pytest.mark.parametrize("name", ["layers.txt", "graph.json", "conv.weights.npy"])
def test_import_never_overwrites_files_that_it_did_not_generate(run, name):
    onnx.save(make_model("y = Conv(x, w)"), "model.onnx")
    Path("out").mkdir()
    Path("out", name).write_text("[{}]")
    assert "convc did not generate it" in run("convc", "import", "model.onnx", "-o", "out", status=2)
    assert list_names("out") == [name] and Path("out", name).read_text() == "[{}]"


def test_no_command_overwrites_external_data(run):
    save_with_external_data("model.onnx", location="conv.bias.npy")
    original = Path("conv.bias.npy").read_bytes()
    for arguments in [
        ["import", "model.onnx", "-o", "."],
        ["generate", "--model", "model.onnx", "-o", "out", "--depfile", "conv.bias.npy"],
        ["tune", "--model", "model.onnx", "--db", "conv.bias.npy"],
    ]:
        assert "would overwrite the input file" in run("convc", *arguments, status=2)
    assert Path("conv.bias.npy").read_bytes() == original


def test_import_replaces_an_earlier_import_and_removes_its_stale_arrays(run):
    def import_layer(name):
        onnx.save(make_model(f'["{name}"] y = Conv(x, w)'), "model.onnx")
        run("convc", "import", "model.onnx", "-o", "out")

    import_layer("a")
    import_layer("a")
    import_layer("b")
    assert list_names("out") == ["b.bias.npy", "b.weights.npy", "graph.json", "layers.txt"]
    Path("out/layers.txt").rename("out/b.txt")
    import_layer("c")
    assert Path("out/b.weights.npy").exists()


def test_generate_replaces_and_removes_the_arrays_file(run):
    onnx.save(make_model("y = Conv(x, v)"), "net.onnx")
    for _ in range(2):
        run("convc", "generate", "--model", "net.onnx", "--os", "android", "-o", "out")
    assert list_names("out") == ["libnet.a", "net.h", "net_arrays.bin", "net_runtime.cpp"]
    run("convc", "generate", "--model", "net.onnx", "-o", "out")
    assert list_names("out") == ["libnet.a", "net.h"]


def test_reports_why_a_convolution_is_unsupported(import_and_check):
    nodes = "c = Conv(x, v) k = Reshape(c, as_weights) d = Conv(x, k) r = Reshape(d, as_line) y = Conv(r, line)"
    shapes = {"as_weights": np.array([8, 4, 3, 3]), "as_line": np.array([1, 8, -1])}
    _, report = import_and_check(make_model(nodes, line=make_random(2, 8, 3), **shapes))
    assert "Conv 'd': its weights or its bias are computed at run time" in report
    assert "Conv 'y': it is 1-D" in report


def test_node_names_become_unique_c_identifiers(import_and_check, run):
    names = ["../../up", "a.b", "A/B", "a_b_2", "3x3", "", "max", "x\ny input=1 */ #include <z>", "é" + "n" * 300]
    model = make_model(" ".join(f"x{i + 1} = Conv(x{i}, v)" for i in range(len(names))), "float[1,4,9,8] x0", "x9")
    for node, name in zip(model.graph.node, names, strict=True):
        node.name = name
    model.graph.node[0].output[0] = model.graph.node[1].input[0] = "value\nextra input=1x1x1x1 filters=1 kernel=1"
    import_and_check(model)
    layers = list(read_layers())
    assert layers[:8] == ["up", "a_b", "A_B_2", "a_b_2_2", "conv_3x3", "conv", "max_2", "x_y_input_1_include_z"]
    assert len(layers) == len(names) and all(re.fullmatch(r"\w{1,200}", name, re.ASCII) for name in layers)
    run("convc", "generate", "--model", "model.onnx", "-o", "library")
    run("cc", "-std=c99", "-fsyntax-only", "-xc", "library/model.h")


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (None, "No such file"),
        (b"", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "truncated or is not an ONNX model"),
        (make_model("y = Conv(x, w)").SerializeToString()[:300], "truncated or is not an ONNX model"),
        (make_model("y = Relu(x)").SerializeToString(), "no Conv"),
        (make_model("y = Conv(x, w)", "float[1,5,9,8] x").SerializeToString(), "do not fit an input of 1x5x9x8"),
        (make_model("y = Conv(x, w)", w=np.full((4, 4, 1, 1), np.nan, "f")).SerializeToString(), "not finite"),
    ],
    ids=range(7),
)
def test_invalid_models_are_rejected_with_the_cause(run, contents, cause):
    if contents is not None:
        Path("bad.onnx").write_bytes(contents)
    message = run("convc", "import", "bad.onnx", "-o", "out", status=2)
    assert "bad.onnx" in message and cause in message
    assert not Path("out").exists()


def test_a_tuned_model_generates_from_its_records(run):
    onnx.save(make_model("c = Conv(x, w) y = Relu(c)"), "my-net.onnx")
    assert "Conv + Relu" in run("convc", "tune", "--model", "my-net.onnx", "--db", "db.jsonl", "--budget", "0.5")
    run("convc", "generate", "--model", "my-net.onnx", "--db", "db.jsonl", "--require-db", "-o", "out")
    assert "my_net_conv_weights" in Path("out/my-net.h").read_text()
