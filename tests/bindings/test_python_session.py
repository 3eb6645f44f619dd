"""Loading, describing, closing and pickling a session from Python."""

import pickle
import sys

import numpy as np
import onnx
import onnxjit
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper

from tests.bindings.programs import output_of
from tests.bindings.small_models import identity, parse

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize(
    "form",
    [str, lambda path: path, lambda path: path.read_bytes(), onnx.load],
    ids=["str", "path", "bytes", "proto"],
)
def test_loads_and_pickles_every_form_of_model(small_models, form):
    session = onnxjit.PyExecutionSession(form(small_models / "negate.onnx"), shapes={"rows": 2})
    copy = pickle.loads(pickle.dumps(session))
    assert copy.inputs[0].shape == [2, None]
    assert_array_equal(copy.run(X), session.run(X))
    assert len(pickle.dumps(session)) < 1000


def test_a_pickle_outlives_the_working_folder(small_models, monkeypatch):
    monkeypatch.chdir(small_models)
    pickled = pickle.dumps(onnxjit.ExecutionSession("negate.onnx"))
    monkeypatch.chdir("/")
    assert_array_equal(pickle.loads(pickled).run(X), [-X])


def test_describes_the_model(small_models):
    session = onnxjit.ExecutionSession(small_models / "arithmetic.onnx", backend="interpreter")
    assert [(port.name, port.dtype, port.shape) for port in session.outputs] == [
        ("sum", np.float32, ["rows", 3]),
        ("product", np.float32, ["rows", 3]),
    ]
    metadata = session.metadata
    assert (metadata.producer_name, metadata.model_version) == ("tests", 7)
    assert metadata.opsets[""] == 25
    assert metadata.properties == {"alphabet": "aß字😀"}
    assert metadata.operators == {"Add": 1, "Mul": 1}
    assert "arithmetic.onnx' on interpreter: (a: float32[rows, 3], b: " in repr(session)


def test_describes_containers():
    def port(name: str) -> onnxjit.Port:
        return onnxjit.ExecutionSession(parse(name)).inputs[0]

    assert (port("sequence").kind, port("sequence").dtype) == ("sequence", np.float32)
    assert (port("map").kind, port("map").key_dtype) == ("map", object)
    assert port("optional").optional
    assert onnxjit.ExecutionSession(identity(TensorProto.FLOAT)).inputs[0].shape is None


def test_writes_signatures_as_pyruntime_does(small_models):
    def entry(name: str) -> str:
        return f'   {{ "type" : "f32" , "dims" : [-1 , 3] , "name" : "{name}" }}\n'

    session = onnxjit.ExecutionSession(small_models / "arithmetic.onnx")
    assert session.input_signature() == f"[ {entry('a')} , {entry('b')}\n]"
    assert session.output_signature() == f"[{entry('sum')} , {entry('product')}\n]"
    assert session.entry_points() == ["run_main_graph", "run_main_graph_arithmetic"]
    scalar = onnxjit.ExecutionSession(identity(TensorProto.UINT8, []))
    assert '"type" : "ui8" , "dims" : [] ,' in scalar.input_signature()


def test_an_argument_beats_flags_which_beat_the_environment(monkeypatch):
    def threads(**options) -> int:
        return onnxjit.ExecutionSession(parse("negate"), **options).threads

    monkeypatch.delenv("ONNXJIT_THREADS", raising=False)
    every = threads()
    monkeypatch.setenv("ONNXJIT_THREADS", "1")
    assert threads() == 1
    assert threads(flags="--threads=0") == every
    assert threads(flags="--threads=0", threads=1) == 1


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [({"x": [2, 5]}, [2, 5]), ({"x": (-1, 5)}, ["rows", 5]), ({"x": [4, None]}, [4, None])],
)
def test_fixes_shapes(shapes, expected):
    assert onnxjit.ExecutionSession(parse("negate"), shapes=shapes).inputs[0].shape == expected


def test_reports_stats_and_steps():
    session = onnxjit.ExecutionSession(parse("arithmetic"), backend="cpu", cache=False)
    steps = session.profile([X, X])
    assert "multiply" in " ".join(node for step in steps for node in step.nodes)
    assert all(step.bytes >= X.nbytes for step in steps)
    assert session.stats.kernels_compiled > 0
    assert not session.stats.cache_hit
    assert session.stats.load_seconds


def test_errors_are_typed(tmp_path):
    with pytest.raises(onnxjit.InvalidModel, match="absent"):
        onnxjit.ExecutionSession(tmp_path / "absent\udcff.onnx")
    with pytest.raises(onnxjit.InvalidModel, match="empty"):
        onnxjit.ExecutionSession(b"")
    with pytest.raises(onnxjit.Unsupported, match="Frobnicate"):
        onnxjit.ExecutionSession(parse("unknown"))
    with pytest.raises(onnxjit.InvalidInput, match="no-such-option"):
        onnxjit.ExecutionSession(parse("negate"), no_such_option=1)
    with pytest.raises(TypeError, match="not int"):
        onnxjit.ExecutionSession(3)

    lookup = onnxjit.ExecutionSession(parse("lookup"))
    with pytest.raises(onnxjit.RunError) as caught:
        lookup.run({"index": [3]})
    assert type(pickle.loads(pickle.dumps(caught.value))) is onnxjit.RunError
    assert lookup.run({"index": [2]})[0].tolist() == [30]


def test_a_closed_session_says_so():
    with onnxjit.ExecutionSession(parse("negate")) as session:
        assert not session.closed
    session.close()
    assert "closed" in repr(session)
    for use in (lambda: session.run(X), lambda: session.stats, lambda: pickle.dumps(session)):
        with pytest.raises(onnxjit.InvalidInput, match="closed"):
            use()


def test_dumps_stages(small_models):
    assert "define" in onnxjit.dump(parse("negate"), "llvm", backend="cpu")
    assert "rows" in onnxjit.dump(small_models / "arithmetic.onnx", "graph")
    with pytest.raises(onnxjit.InvalidInput, match="binary"):
        onnxjit.dump(parse("negate"), "binary")


def test_is_an_onnx_backend():
    backend = onnxjit.onnx_backend
    assert_array_equal(backend.prepare(parse("arithmetic")).run([X, X])["product"], X * X)
    assert_array_equal(backend.run_model(parse("negate"), [X]), [-X])
    assert_array_equal(
        backend.run_node(helper.make_node("Add", ["a", "a"], ["y"]), [X, X]), [2 * X]
    )
    assert not backend.supports_device("CUDA")


def test_a_plain_run_imports_nothing_heavy(small_models):
    program = f"""
import sys, onnxjit
onnxjit.ExecutionSession({str(small_models / "negate.onnx")!r}).run({{"x": [[1]]}})
print(sorted({{"onnx", "ml_dtypes", "argparse"}} & set(sys.modules)))
"""
    assert output_of(sys.executable, "-c", program) == "[]\n"


def test_the_extension_leaves_the_interpreter_its_own_libraries():
    """With a RUNPATH, importing onnxjit before conda's PyTorch gives that the wrong libstdc++."""
    tags = output_of("readelf", "--dynamic", onnxjit._native.__file__)
    assert "(RPATH)" in tags
    assert "(RUNPATH)" not in tags
