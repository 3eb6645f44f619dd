"""Programs that were written for zDLC, built by its commands."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PyRuntime import OMExecutionSession

from tests.bindings.programs import exported_symbols, output_of
from tests.operators.support import onnx_runtime, with_weights
from tests.zdlc.models import weight
from tests.zdlc.support import CLIENTS, NEGATE, RUNTIME, SQUARE, build, save

INCLUDE = RUNTIME / "include"
JAR = RUNTIME / "lib" / "javaruntime.jar"
STRICT = ("-Wall", "-Wextra", "-pedantic", "-Werror")
VALGRIND = ("valgrind", "--leak-check=full", "--errors-for-leak-kinds=all", "--error-exitcode=9")

MODEL = with_weights(
    """g (float[n, 20] a, float[n, 5] b) => (float[n, 5] y, int64[n] best, bool[n, 5] over) {
        product = MatMul(a, w)
        y = Add(product, b)
        best = ArgMax<axis = 1, keepdims = 0>(y)
        over = Greater(y, b)
    }""",
    w=weight(20, 5),
)


def assert_prints_the_outputs(text: str) -> None:
    sizes = {"a": 20, "b": 5}
    feed = {name: np.arange(size, dtype=np.float32)[None] % 7 / 8 for name, size in sizes.items()}
    lines = zip(text.splitlines(), (1, 7, 9), onnx_runtime(MODEL, feed), strict=True)
    for line, number, expected in lines:
        kind, shape, elements = (np.array(part.split(), float) for part in line.split("|"))
        assert kind == number and tuple(shape) == expected.shape
        np.testing.assert_allclose(elements, expected.ravel(), atol=1e-5)


def link(compiler: str, source: str, folder: Path) -> Path:
    libraries = ("-l:model.so", f"-L{folder}", "-Wl,-rpath=$ORIGIN")
    program = folder / "client"
    output_of(
        *compiler.split(), *STRICT, "-I", INCLUDE, CLIENTS / source, *libraries, "-o", program
    )
    return program


@pytest.mark.unsanitized
def test_cpp_client_leaks_nothing(tmp_path):
    build(MODEL, tmp_path, "--EmitLib", "--O3")
    client = link("g++ -std=c++11 -O3", "client.cpp", tmp_path)
    assert_prints_the_outputs(output_of(client))
    assert_prints_the_outputs(output_of(*VALGRIND, client))


@pytest.mark.unsanitized
def test_a_library_stands_alone(tmp_path):
    library = build(MODEL, tmp_path)
    assert library.stat().st_size < 1_000_000
    needed = {line.split()[0].partition(".")[0] for line in output_of("ldd", library).splitlines()}
    assert {name for name in needed if name.startswith("lib")} <= {
        *("libc", "libm", "libstdc++", "libgcc_s")
    }
    symbols = exported_symbols(library)
    assert all(name.startswith(("om", "OMInstrument", "run_main_graph")) for name in symbols)
    assert {"omInputSignature_model", "omQueryEntryPoints_model", "OMInstrumentInit"} <= symbols


C_OUTPUT = """\
2 run_main_graph run_main_graph_model 1
1 1
3 24 0
2x3xfloat
\tdata: ([[1.000000, 2.000000, 3.000000], [4.000000, 5.000000, 6.500000]])
input
\trank = 2
\tdataType = float
\tnumElems = 6
\tshape: [2][3]
\tstrides: [3][1]
\ttype: 2x3xfloat
\tdata: ([[1.000000, 2.000000, 3.000000], [4.000000, 5.000000, 6.500000]])

-6.5
Wrong number of input tensors: expect 1, but got 0
Wrong data type for the input 0: expect f32
Wrong rank for the input 0: expect 2, but got 1
Wrong size for the dimension 1 of the input 0: expect 3, but got 2
Wrong size for the dimension 0 of the input 0: expect a non-negative value
Wrong stride for the dimension 1 of the input 0: expect 1, but got 2
Wrong stride for the dimension 0 of the input 0: expect 3, but got 0
\tdata: ([[-1.000000, -2.000000, -3.000000]])
"""


def test_c_interface(tmp_path):
    build(NEGATE, tmp_path)
    assert output_of(link("gcc -std=c99", "tensors.c", tmp_path)) == C_OUTPUT


def test_an_object_file_links_with_the_runtime(tmp_path):
    code = build(NEGATE, tmp_path, "--EmitObj").with_suffix(".o")
    runtime = (f"-L{RUNTIME}/lib", "-lcruntime", "-lstdc++", "-lm")
    output_of(
        "gcc", "-I", INCLUDE, CLIENTS / "tensors.c", code, *runtime, "-o", tmp_path / "client"
    )
    assert output_of(tmp_path / "client") == C_OUTPUT


def test_instrumentation_links_without_a_model(tmp_path):
    client, report = tmp_path / "client", tmp_path / "report"
    runtime = (f"-L{RUNTIME}/lib", "-lcruntime", "-lstdc++", "-lm")
    output_of("gcc", *STRICT, "-I", INCLUDE, CLIENTS / "instrument.c", *runtime, "-o", client)
    assert output_of(client, env={"ONNX_MLIR_INSTRUMENT_FILE": report}) == "\tdata: ([4, 5])\n"
    start, point, printed = report.read_text().splitlines()
    assert (start, printed) == ("==START-REPORT==", "type 2xint32_t")
    assert point.startswith("==PERF-REPORT==, mine, first, after, ")


def test_the_compiler_library(tmp_path):
    save(NEGATE, tmp_path / "model.onnx")
    client = tmp_path / "client"
    rest = (f"-I{INCLUDE}", CLIENTS / "compiler.c", f"-L{RUNTIME}/lib", "-lOnnxMlirCompiler")
    output_of("g++", "-std=c++11", *STRICT, *rest, "-o", client)
    output_of("gcc", "-std=c99", *STRICT, *rest, "-lstdc++", "-o", client)
    *lines, failure = output_of(client, cwd=tmp_path).splitlines()
    assert lines == ["mine", "model.jar", "1 1 from file.so", "1 1 array.so"]
    assert failure.startswith("0 1 ") and "absent.onnx" in failure
    x = np.float32([[1, 2, 3]])
    for name in ("from file.so", "array.so"):
        np.testing.assert_array_equal(OMExecutionSession(str(tmp_path / name)).run([x])[0], -x)
    without_command = output_of(client, cwd=tmp_path, env={"ONNX_MLIR_BIN_PATH": tmp_path})
    assert without_command.count("0 1 set ONNX_MLIR_BIN_PATH") == 3


def test_execution_session(tmp_path):
    renamed = build(NEGATE, tmp_path).rename(tmp_path / "renamed.so")
    square = build(SQUARE, tmp_path, name="Square-2")
    program = tmp_path / "session"
    output_of("g++", "-std=c++11", *STRICT, "-I", INCLUDE, CLIENTS / "session.cpp", "-o", program)
    assert output_of(program, renamed, square).splitlines() == [
        "Invalid argument: Must set an entry point (e.g. run_main_graph) before calling signature"
        " function.",
        "-1 1",
        "Wrong size for the dimension 1 of the input 0: expect 3, but got 2",
        "Invalid argument: Runtime error during inference returning with ERRNO code"
        " 'Invalid argument'.",
        "Bad address: Cannot load symbol: 'omQueryEntryPoints_other'.",
        "Bad address: Cannot open library: 'absent.so'.",
    ]


@pytest.fixture(scope="module")
def classes(tmp_path_factory) -> Path:
    folder = tmp_path_factory.mktemp("classes")
    output_of("javac", "--release", "11", "-cp", JAR, "-d", folder, *CLIENTS.glob("*.java"))
    return folder


@pytest.mark.xdist_group("zdlc-java")
def test_java_client(classes, tmp_path):
    jar = build(MODEL, tmp_path, "--EmitJNI").with_suffix(".jar")
    assert_prints_the_outputs(output_of("java", "-Xcheck:jni", "-cp", f"{classes}:{jar}", "Client"))
    assert {path.name for path in tmp_path.iterdir()} == {"model.onnx", "model.jar"}


@pytest.mark.xdist_group("zdlc-java")
def test_java_interface(classes, tmp_path):
    jar = build(NEGATE, tmp_path, "--EmitJNI").with_suffix(".jar")
    command = ("java", "-Xcheck:jni", "-cp", f"{classes}:{jar}", "Tensors")
    result = subprocess.run(command, capture_output=True, text=True)
    assert "WARNING" not in result.stdout
    assert result.stderr.splitlines() == [
        "[2, 6, 12, [3, 1]]",
        "[[1, -2, 3, 4, 5, 6]]",
        "[DOUBLE, [1.0, 2.0, 3.0, 4.0, 5.0, 0.5]]",
        "[[1, 0]]",
        "[[-1, 2]]",
        "[[7, 8]]",
        "[[258]]",
        "[[513]]",
        "[[run_main_graph, run_main_graph_model], null]",
        "[true]",
        "NumberFormatException: Data type is DOUBLE",
        "IllegalArgumentException: Expected 2 values, one for each axis, but got 1",
        "IllegalArgumentException: Data type 21 is unknown",
        "IllegalArgumentException: Wrong data type for the input 0: expect f32",
        "IllegalArgumentException: input 0 has 12 bytes, too few for its shape",
        "[[0, 3]]",
        "IllegalArgumentException: Wrong stride for the dimension 1 of the input 0:"
        " expect 1, but got 2",
    ]


def test_python_client_needs_only_pyruntime(tmp_path):
    library = build(MODEL, tmp_path)
    for module in (RUNTIME / "lib").glob("PyRuntime*"):
        shutil.copy(module, tmp_path)
    client = (sys.executable, CLIENTS / "client.py")
    alone = {"PYTHONPATH": tmp_path}
    assert_prints_the_outputs(output_of(*client, library, env=alone))
    with pytest.raises(AssertionError, match="compile it with zdlc"):
        output_of(*client, library.with_suffix(".onnx"), env=alone)
