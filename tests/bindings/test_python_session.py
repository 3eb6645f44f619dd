"""Loading, describing, closing and pickling a session from Python."""

import copy
import os
import pickle
import subprocess
import sys

import numpy as np
import onnx
import onnxjit
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper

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
    restored = pickle.loads(pickle.dumps(session))
    assert restored.inputs[0].shape == [2, None]
    assert_array_equal(restored.run(X), [-X])
    assert len(pickle.dumps(session)) < 1000


def test_a_pickle_outlives_the_working_folder(small_models, monkeypatch):
    monkeypatch.chdir(small_models)
    pickled = pickle.dumps(onnxjit.ExecutionSession("negate.onnx"))
    monkeypatch.chdir("/")
    assert_array_equal(pickle.loads(pickled).run(X), [-X])


def save_table(path, value, **options):
    """Overwrites the files in place, and leaves their sizes and modification times as they were."""
    model = parse("lookup")
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(np.float32([value] * 3), "table"))
    path.with_name("weights").write_bytes(b"")
    onnx.save(model, path, location="weights", size_threshold=0, **options)
    for file in path.parent.iterdir():
        os.utime(file, (0, 0))


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("options", [{}, {"cache": False}, {"backend": "interpreter"}], ids=str)
def test_a_copy_or_a_pickle_is_never_another_model(tmp_path, external, options):
    path, feed = tmp_path / "model.onnx", {"index": [0]}
    save_table(path, 1, save_as_external_data=external)
    session = onnxjit.ExecutionSession(path, **options)
    before = pickle.dumps(session)

    save_table(path, 2, save_as_external_data=external)
    for pickled in (before, pickle.dumps(session)):
        with pytest.raises(onnxjit.InvalidModel, match=r"model\.onnx' .*has changed"):
            pickle.loads(pickled)
    copies = copy.copy(session), copy.deepcopy(session)
    session.close()
    assert [twin.run(feed)[0].tolist() for twin in copies] == [[1], [1]]

    save_table(path, 1, save_as_external_data=external)
    assert pickle.loads(before).run(feed)[0].tolist() == [1]


def test_a_pickle_loads_where_there_is_no_cache(small_models, monkeypatch):
    pickled = pickle.dumps(onnxjit.ExecutionSession(small_models / "negate.onnx"))
    monkeypatch.setenv("ONNXJIT_FLAGS", "--no-cache")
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
    [
        ({"x": [2, 5]}, [2, 5]),
        ({"x": (-1, 5)}, ["rows", 5]),
        ({"x": [4, None]}, [4, None]),
        ({"x": ["2", " 5"]}, [2, 5]),
        ({"x": ["batch", "5"]}, ["rows", 5]),
        ({"x": ["-1", "?"]}, ["rows", None]),
        ({"x": np.array([2, 5])}, [2, 5]),
        ({"x": "2x5"}, [2, 5]),
        ({"rows": "12"}, [12, None]),
        ({"rows": np.array(12)}, [12, None]),
    ],
)
def test_fixes_shapes(shapes, expected):
    assert onnxjit.ExecutionSession(parse("negate"), shapes=shapes).inputs[0].shape == expected


@pytest.mark.parametrize("shapes", [{"x": ["2.5", 3]}, {"x": ["-2", 3]}, {"rows": "many"}], ids=str)
def test_refuses_sizes_that_are_no_whole_numbers(shapes):
    with pytest.raises(onnxjit.InvalidInput, match="whole number"):
        onnxjit.ExecutionSession(parse("negate"), shapes=shapes)


def test_text_that_is_not_utf8_is_refused(tmp_path):
    path = tmp_path / "model.onnxtxt"
    text = '<ir_version: 10, opset_import: ["": 21]>\ng () => (y) <string y = {"café"}> {}'
    path.write_text(text, "utf-8")
    assert onnxjit.ExecutionSession(path).run()[0] == "café"
    path.write_text(text, "cp1252")
    with pytest.raises(onnxjit.InvalidModel, match="is not UTF-8, on line 2"):
        onnxjit.ExecutionSession(path)


def test_reports_stats_and_steps():
    session = onnxjit.ExecutionSession(parse("arithmetic"), backend="cpu", cache=False)
    steps = session.profile([X, X])
    assert "multiply" in " ".join(node for step in steps for node in step.nodes)
    assert min(step.bytes for step in steps) >= 3 * X.nbytes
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


SUBINTERPRETER = """
import _testcapi, sys
if sys.argv[1] == "second":
    import onnxjit
_testcapi.run_in_subinterp('''
try:
    import onnxjit
except ImportError as error:
    print(error, flush=True)
''')
"""


@pytest.mark.unsanitized
@pytest.mark.parametrize("turn", ["first", "second"])
def test_a_subinterpreter_gets_an_import_error(turn):
    pytest.importorskip("_testcapi")
    command = [sys.executable, "-c", SUBINTERPRETER, turn]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert "onnxjit cannot be imported in a subinterpreter" in result.stdout, result.stderr


def test_the_extension_leaves_the_interpreter_its_own_libraries():
    """With a RUNPATH, importing onnxjit before conda's PyTorch gives that the wrong libstdc++."""
    tags = output_of("readelf", "--dynamic", onnxjit._native.__file__)
    assert "(RPATH)" in tags
    assert "(RUNPATH)" not in tags
