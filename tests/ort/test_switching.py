"""`install()` and `python -m onnxjit.ort`, each in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxjit.cli import compare
from onnxjit.cli.compare import difference

from tests.operators.support import text_model

PROGRAM = """
import importlib.metadata, importlib.util, sys
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from sibling import FEED

assert __name__ == "__main__"
assert onnxruntime.get_build_info().startswith("onnxjit")
assert importlib.util.find_spec("onnxruntime") and importlib.metadata.version("onnxruntime")
session = onnxruntime.InferenceSession(sys.argv[1])
try:
    session.run(["absent"], FEED)
except InvalidArgument:
    print(session.run(None, FEED)[0].tolist())
sys.exit(3)
"""

TOOLS = """
import onnxjit.ort
onnxjit.ort.install()
onnxjit.ort.install()
import onnxruntime.quantization
from onnxruntime.capi._pybind_state import quantize_matmul_4bits
import onnxruntime.transformers.float16
import onnx, sys
from onnxruntime.quantization import quant_pre_process

folder = sys.argv[1]
quant_pre_process(f"{folder}/model.onnx", f"{folder}/ready.onnx", skip_symbolic_shape=True)
print([node.op_type for node in onnx.load(f"{folder}/ready.onnx").graph.node])
print(type(onnxruntime.InferenceSession(f"{folder}/ready.onnx")).__module__)
"""

CHILDREN = """
import importlib.metadata, multiprocessing, subprocess, sys

def engine():
    assert importlib.metadata.version("onnxruntime") == "1.32.0"
    import onnxruntime.capi.onnxruntime_pybind11_state
    print(onnxruntime.get_build_info().split()[0], flush=True)

if __name__ == "__main__" and len(sys.argv) > 1:
    engine()
elif __name__ == "__main__":
    for method in ("spawn", "forkserver"):
        child = multiprocessing.get_context(method).Process(target=engine)
        child.start()
        child.join()
    subprocess.run([sys.executable, *["-S"] * sys.flags.no_site, __file__, "child"])
"""


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


@pytest.fixture
def program(tmp_path):
    (tmp_path / "sibling.py").write_text("FEED = {'x': [[1, 2]]}")
    (tmp_path / "program.py").write_text(PROGRAM)
    return tmp_path / "program.py"


@pytest.fixture
def without_onnxruntime(tmp_path):
    """An environment in which `python -S` finds onnxjit and NumPy alone."""
    packages = tmp_path / "packages"
    packages.mkdir()
    for folder in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / folder.name).symlink_to(folder)
    return os.environ | {"PYTHONPATH": f"{os.environ['PYTHONPATH']}{os.pathsep}{packages}"}


def test_a_script_runs_unchanged(program, small_models):
    result = python("-m", "onnxjit.ort", program, small_models / "negate.onnx")
    assert (result.returncode, result.stdout, result.stderr) == (3, "[[-1.0, -2.0]]\n", "")


def test_a_module_runs_without_the_real_package(program, small_models, without_onnxruntime):
    arguments = "-S", "-m", "onnxjit.ort", "-m", "program", small_models / "negate.onnx"
    result = python(*arguments, cwd=program.parent, env=without_onnxruntime)
    assert (result.returncode, result.stdout, result.stderr) == (3, "[[-1.0, -2.0]]\n", "")


def test_the_real_tools_use_the_real_sessions(tmp_path):
    model = text_model("""g (float[1, 1, 4] x) => (float[1, 1, 4] y)
        <float[1, 1, 1] w = {2}, float[1] c = {3}> {
            t = Conv(x, w)
            y = BatchNormalization(t, c, c, c, c)
        }""")
    onnx.save(model, tmp_path / "model.onnx")
    result = python("-c", TOOLS, tmp_path)
    assert (result.stdout, result.stderr) == ("['Conv']\nonnxjit.ort._session\n", "")


@pytest.mark.parametrize("has_real_package", [True, False])
def test_children_switch_too(tmp_path, without_onnxruntime, has_real_package):
    (tmp_path / "parent.py").write_text(CHILDREN)
    flags, environment = ([], None) if has_real_package else (["-S"], without_onnxruntime)
    result = python(*flags, "-m", "onnxjit.ort", tmp_path / "parent.py", env=environment)
    assert (result.stdout, result.stderr) == ("onnxjit\n" * 3, "")


def test_installing_too_late_is_an_error():
    result = python("-c", "import onnxruntime, onnxjit; onnxjit.ort.install()")
    assert "must come before the first import" in result.stderr


@pytest.mark.parametrize(("arguments", "status"), [(["--help"], 0), ([], 2), (["absent.py"], 2)])
def test_usage(arguments, status):
    result = python("-m", "onnxjit.ort", *arguments)
    assert result.returncode == status
    assert "Traceback" not in result.stderr


def test_compare(small_models):
    command = "-m", "onnxjit.ort", "compare", small_models / "arithmetic.onnx", "--seconds=0.01"
    comparison = json.loads(python(*command, "--json").stdout)
    assert comparison["differences"] == {"sum": 0, "product": 0}
    times = [comparison[engine]["median_seconds"] for engine in ("onnxjit", "onnxruntime")]
    assert min(comparison["speedup"], *times) > 0
    assert "ONNX Runtime" in python(*command).stdout


def test_compare_fails_where_one_side_is_nan(small_models, monkeypatch, capsys):
    run = onnxruntime.InferenceSession.run
    monkeypatch.setattr(
        onnxruntime.InferenceSession, "run", lambda *given: [x * np.nan for x in run(*given)]
    )
    assert compare.main([str(small_models / "negate.onnx"), "--seconds=0.01"]) == 1
    printed = capsys.readouterr()
    assert "differ in 'y': only one has a NaN" in printed.err
    assert "Speed-up" not in printed.out


def test_compare_needs_the_real_package(small_models, without_onnxruntime):
    arguments = "-S", "-m", "onnxjit.ort", "compare", small_models / "negate.onnx"
    result = python(*arguments, env=without_onnxruntime)
    assert result.returncode == 1
    assert result.stderr.startswith("onnxjit: error: cannot compare with ONNX Runtime")


@pytest.mark.parametrize(
    ("actual", "expected", "share"),
    [
        (np.array([1, 3, np.nan]), np.array([1, 4, np.nan]), 0.25),
        (np.array([1, np.nan]), np.array([1, 4.0]), np.inf),
        (np.zeros(2), np.zeros(3), np.inf),
        (np.array(["a"], object), np.array(["b"], object), np.inf),
        ([{0: 1.0, 1: 1.0}], [{1: 2.0, 0: 1.0}], 0.5),
        (None, None, 0),
    ],
)
def test_difference(actual, expected, share):
    assert difference(actual, expected) == share
