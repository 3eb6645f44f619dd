"""PyRuntime, PyCompile and PyCompileAndRuntime."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import PyCompile
import PyRuntime
import pytest
from numpy.testing import assert_array_equal
from onnx import helper
from PyCompileAndRuntime import OMCompileExecutionSession
from PyRuntime import OMExecutionSession

from tests.operators.support import random, text_model
from tests.zdlc.support import NEGATE, SQUARE, build, save

X = random(2, 3)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build(NEGATE, tmp_path_factory.mktemp("library"))


@pytest.fixture(params=[".so", ".onnx"])
def session(request, library):
    return OMExecutionSession(str(library.with_suffix(request.param)))


def test_any_arrays_will_do(session):
    frozen = np.broadcast_to(np.float32(2), (2, 3))
    for x in (X, np.asfortranarray(X), X.astype(">f4"), frozen, X[:0]):
        for inputs in ([x], iter([x]), x):
            (y,) = session.run(inputs)
            assert y.dtype == np.float32
            assert_array_equal(y, -x)
    assert_array_equal(session.run(input=[X])[0], -X)


@pytest.mark.threaded
def test_outputs_outlive_the_library_and_later_runs(tmp_path):
    library = build(NEGATE, tmp_path)
    session = OMExecutionSession(str(library))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: session.run([X * n])[0], range(50)))
    assert str(library) in Path("/proc/self/maps").read_text()
    session = None
    assert str(library) not in Path("/proc/self/maps").read_text()
    assert_array_equal(results, [-X * n for n in range(50)])


@pytest.mark.parametrize("suffix", [".so", ".onnx"])
def test_signatures_byte_for_byte(suffix, tmp_path):
    graph = "g (float[n, 3] a, int64 b) => (float[n, 3] c) { c = Neg(a) }"
    session = OMExecutionSession(str(build(graph, tmp_path).with_suffix(suffix)))
    assert session.input_signature() == (
        '[    { "type" : "f32" , "dims" : [-1 , 3] , "name" : "a" }\n'
        ' ,    { "type" : "i64" , "dims" : [] , "name" : "b" }\n\n]'
    )
    expected = '[   { "type" : "f32" , "dims" : [-1 , 3] , "name" : "c" }\n\n]'
    assert session.output_signature() == expected
    assert session.entry_points() == ["run_main_graph", "run_main_graph_model"]


def test_every_type_and_awkward_names(tmp_path):
    types = {"i1": bool, "ui8": np.uint8, "i16": np.int16, "ui64": np.uint64, "f16": np.float16}
    types |= {"f64": np.float64, "bf16": ml_dtypes.bfloat16, "complex64": np.complex64}
    arrays = {name: np.array([1, 0, 3]).astype(dtype) for name, dtype in types.items()}
    arrays |= {"string": np.array([["aß字", ""]], object), "i32": np.array(7, np.int32)}
    ports = [
        helper.make_tensor_value_info(
            f'"{name}\\字\n', helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
        )
        for name, x in arrays.items()
    ]
    model = helper.make_model(helper.make_graph([], "g", ports, ports))
    session = OMExecutionSession(str(build(model, tmp_path)))
    entries = json.loads(session.output_signature())
    assert [entry["type"] for entry in entries] == list(arrays)
    assert [entry["name"] for entry in entries] == [port.name for port in ports]
    source = OMExecutionSession(str(tmp_path / "model.onnx"))
    assert source.output_signature() == session.output_signature()
    for actual, expected in zip(session.run(arrays.values()), arrays.values(), strict=True):
        assert_array_equal(actual, expected, strict=True)


def test_failures(session, library):
    with pytest.raises(RuntimeError, match=r"expect(ed)? 3"):
        session.run([random(2, 4)])
    with pytest.raises(RuntimeError, match="Numpy type not supported: datetime64"):
        session.run([np.zeros((2, 3), "datetime64[s]")])
    with pytest.raises(TypeError):
        session.run([X.tolist()])
    with pytest.raises(RuntimeError, match="Cannot load symbol: 'other'"):
        session.set_entry_point("other")
    with pytest.raises(RuntimeError, match=r"Cannot open library: 'absent\.so'"):
        OMExecutionSession("absent.so")
    with pytest.raises(TypeError):
        OMExecutionSession(str(library), False)


def test_the_session_of_version_3(library):
    session = PyRuntime.ExecutionSession(str(library), False)
    with pytest.raises(RuntimeError, match="Must set an entry point"):
        session.run([X])
    session.set_entry_point("run_main_graph")
    assert_array_equal(session.run([X])[0], -X)


def test_compile_session(tmp_path):
    compiler = PyCompile.OMCompileSession(str(save(NEGATE, tmp_path / "a.onnx")))
    assert compiler.compile("--O3 --EmitLibrary") != 0
    assert "EmitLib" in compiler.get_error_message()
    assert compiler.compile(f"-O3 -o {tmp_path}/b") == 0
    assert compiler.get_compiled_file_name() == f"{tmp_path}/b.so"

    content = text_model(SQUARE).SerializeToString()
    compiler = PyCompile.OMCompileSession(content, len(content))
    assert compiler.compile_from_array(f"{tmp_path}/c", PyCompile.OnnxMlirTarget.emit_lib) == 0
    assert_array_equal(OMExecutionSession(compiler.get_compiled_file_name()).run([X])[0], X * X)


def test_compiling_again_loads_the_new_library(tmp_path):
    path = str(save(NEGATE, tmp_path / "model.onnx"))
    first = OMCompileExecutionSession(path, "-O3")
    save(SQUARE, tmp_path / "model.onnx")
    reused = OMCompileExecutionSession(path, "-O3")
    fresh = OMCompileExecutionSession(path, "-O3", reuse_compiled_model=False)
    assert_array_equal([each.run([X])[0] for each in (first, reused, fresh)], [-X, -X, X * X])
    assert (fresh.get_compiled_result(), fresh.get_compiled_file_name()) == (0, path[:-4] + "so")
    with pytest.raises(RuntimeError, match=r"Compiler failed with error message.*absent"):
        OMCompileExecutionSession(str(tmp_path / "absent.onnx"), "")
