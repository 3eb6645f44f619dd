"""Loading, describing and running, as ONNX Runtime does them."""

import queue
import threading
from collections import UserDict

import numpy as np
import onnx
import onnxjit.ort
import onnxruntime
import pytest
from numpy.testing import assert_equal
from onnx import TensorProto
from onnxjit.ort import errors
from onnxruntime.capi import onnxruntime_pybind11_state

from tests.bindings.programs import output_of
from tests.bindings.small_models import ELEMENT_TYPES, identity, parse
from tests.operators.support import text_model

ROW = np.float32([[1, 2, 3]])

FEEDS = [
    ("arithmetic", {"a": ROW, "b": ROW[:, ::-1]}),
    ("negate", {"x": [[1, 2], [3, 4]]}),
    ("biased", {"x": np.float32([1, 2])}),
    ("biased", {"x": np.float32([1, 2]), "bias": np.float32([5, 6])}),
    ("lookup", {"index": [2, 0]}),
    ("spin", {"trips": np.array(1)}),
    ("text", {"wört😀": np.array(["a", "ß字"])}),
    ("text", {"wört😀": np.array([None, np.nan, 3, "a"], object)}),
    ("sequence", {"x": [np.float32([1]), np.float32([2])]}),
    ("optional", {"x": np.float32([1, 2])}),
    ("optional", {"x": None}),
    ("map", {"x": {"a": 1.0}}),
]

ZIP_MAP = """
<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 1]>
g (seq(map(int64, float)) x) => (seq(map(int64, float)) x) {}
"""


def on_both(model):
    return [ort.InferenceSession(model.SerializeToString()) for ort in (onnxjit.ort, onnxruntime)]


def signature(session):
    groups = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
    return [[(port.name, port.type, port.shape) for port in ports] for ports in groups]


def form(value):
    if isinstance(value, list):
        return [form(item) for item in value]
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.flags.writeable
    return type(value)


def raises(ort, name):
    return pytest.raises(
        getattr(errors if ort is onnxjit.ort else onnxruntime_pybind11_state, name)
    )


@pytest.mark.parametrize(("name", "feed"), FEEDS)
def test_signature_and_results(name, feed):
    ours, theirs = on_both(parse(name))
    assert signature(ours) == signature(theirs)
    actual, expected = ours.run(None, feed), theirs.run(None, feed)
    assert form(actual) == form(expected)
    assert_equal(actual, expected)


def test_type_of_a_sequence_of_maps():
    ours, theirs = on_both(onnx.parser.parse_model(ZIP_MAP))
    assert signature(ours) == signature(theirs)


@pytest.mark.parametrize("number", ELEMENT_TYPES)
def test_element_types_are_spelled_and_numbered_as_in_onnx(number):
    spelling = f"tensor({TensorProto.DataType.Name(number).lower()})"
    value = onnxjit.ort.OrtValue.ortvalue_from_shape_and_type([1], number)
    assert (value.data_type(), value.element_type()) == (spelling, number)


@pytest.mark.parametrize(
    ("declared", "ours", "theirs"),
    [
        (None, [], []),
        ([-1, 3], [None, 3], [None, 3]),
        (["?"], [None], ["?"]),  # A documented difference.
    ],
)
def test_shapes_that_say_little(declared, ours, theirs):
    model = identity(TensorProto.FLOAT, declared)
    model.ir_version, model.opset_import[0].version = 8, 17
    assert [session.get_inputs()[0].shape for session in on_both(model)] == [ours, theirs]


def test_metadata_and_providers(load):
    session = load("negate", providers=[("CPUExecutionProvider", {})])
    metadata = session.get_modelmeta()
    assert (metadata.producer_name, metadata.graph_name, metadata.version) == ("tests", "negate", 7)
    assert metadata.custom_metadata_map == {"alphabet": "aß字😀"}
    assert session.get_providers() == ["CPUExecutionProvider"]
    assert session.get_provider_options() == {"CPUExecutionProvider": {}}


def test_a_subclass_loads_a_path(ort, small_models):
    class Negation(ort.InferenceSession):
        def __call__(self, x):
            return self.run(["y"], {"x": x})[0]

    path = small_models / "negate.onnx"
    session = Negation(path_or_bytes=path, sess_options=ort.SessionOptions())
    assert session._model_path == str(path)
    assert_equal(session(ROW), -ROW)


def test_choosing_outputs(load):
    session, feed = load("arithmetic"), {"a": ROW, "b": ROW}
    assert_equal(session.run([], feed), [ROW + ROW, ROW * ROW])
    assert_equal(session.run(["product", "sum", "sum"], feed), [ROW * ROW, ROW + ROW, ROW + ROW])
    assert_equal(session.run(output_names=("sum",), input_feed=UserDict(feed)), [ROW + ROW])


@pytest.mark.parametrize(
    ("outputs", "feed"),
    [
        (None, {"x": ROW, "z": ROW}),
        (None, {"x": ROW.astype(np.float64)}),
        (None, {"x": ROW[0]}),
        (["z"], {"x": ROW}),
    ],
)
def test_bad_arguments(ort, load, outputs, feed):
    with raises(ort, "InvalidArgument") as caught:
        load("negate").run(outputs, feed)
    assert str(caught.value).startswith("[ONNXRuntimeError] : 2 : INVALID_ARGUMENT : ")


def test_a_missing_input(load):
    with pytest.raises(ValueError, match=r"Required inputs \(\['b'\]\) are missing"):
        load("arithmetic").run(None, {"a": ROW})


def test_bad_models(ort, tmp_path):
    with raises(ort, "NoSuchFile"):
        ort.InferenceSession(tmp_path / "absent.onnx")
    with raises(ort, "InvalidProtobuf"):
        ort.InferenceSession(b"not a model")
    with raises(ort, "InvalidProtobuf"):
        ort.InferenceSession(tmp_path)
    with pytest.raises(TypeError):
        ort.InferenceSession(parse("negate"))


def test_a_library_is_never_run(ort, tmp_path):
    source = tmp_path / "library.c"
    source.write_text(
        "#include <stdio.h>\n__attribute__((constructor)) static void run(void) "
        f'{{ fclose(fopen("{tmp_path}/ran", "w")); }}'
    )
    output_of("cc", "-shared", "-fPIC", source, "-o", tmp_path / "library.so")
    with raises(ort, "InvalidProtobuf"):
        ort.InferenceSession(tmp_path / "library.so")
    assert not (tmp_path / "ran").exists()
    onnx.save(parse("negate"), tmp_path / "model.so")
    assert_equal(ort.InferenceSession(tmp_path / "model.so").run(None, {"x": ROW}), [-ROW])


def test_an_unknown_operator(small_models):
    with pytest.raises(errors.NotImplemented, match="Frobnicate"):
        onnxjit.ort.InferenceSession(small_models / "unknown.onnx")


@pytest.mark.parametrize(
    ("node", "x", "name"),
    [
        ("Gather(table, x)", [99999], "InvalidArgument"),
        ("GatherND(table, x)", [2], "InvalidArgument"),
        ("ScatterElements(table, x, three)", [-3], "InvalidArgument"),
        ("ScatterND(table, x, zero)", [2], "InvalidArgument"),
        ("GatherElements(table, x)", [2], "Fail"),
        ("Div(x, x)", [0], "Fail"),
        ("Reshape(x, three)", [1], "Fail"),
        ("Add(x, table)", [1, 2, 3], "Fail"),
        ("MatMul(x, table)", [1, 2, 3], "Fail"),
    ],
)
def test_the_class_of_a_failed_run(ort, node, x, name):
    constants = "int64[2] table = {1, 2}, int64[1] three = {3}, int64 zero = {0}"
    model = text_model(f"g (int64[n] x) => (y) <{constants}> {{ y = {node} }}")
    session = ort.InferenceSession(model.SerializeToString())
    with raises(ort, name):
        session.run(None, {"x": np.int64(x)})


@pytest.mark.threaded
def test_terminate_stops_a_run_until_it_is_unset(ort, load):
    session, options = load("spin"), ort.RunOptions()
    threading.Timer(0.01, setattr, (options, "terminate", True)).start()
    with raises(ort, "Fail"):
        session.run(None, {"trips": np.array(1 << 60)}, options)
    options.terminate = False
    assert session.run(None, {"trips": np.array(1)}, options) == [1]


def test_run_async(ort, load):
    options, calls = ort.SessionOptions(), queue.SimpleQueue()
    options.intra_op_num_threads = 2
    session = load("negate", options)
    session.run_async(["y"], {"x": ROW}, lambda *arguments: calls.put(arguments), "mine")
    assert_equal(calls.get(timeout=60), ([-ROW], "mine", ""))
    session.run_async(["y"], {"x": ROW[0]}, lambda *arguments: calls.put(arguments), "mine")
    assert "rank" in calls.get(timeout=60)[2]
