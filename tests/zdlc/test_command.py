"""zdlc's flags."""

import io
import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxjit
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnxjit import cli
from onnxjit.cli import zdlc
from PyRuntime import OMExecutionSession

from tests.bindings.programs import output_of
from tests.operators.support import random, text_model, with_weights
from tests.zdlc.models import weight
from tests.zdlc.support import NEGATE, build, save

X = random(2, 3)
ADD = "g (float[a, 3] x, float[b, 3] y) => (float[?, 3] z) { z = Add(x, y) }"
PRODUCT = with_weights(
    "g (float[n, 64] x) => (float[n, 64] y) { y = MatMul(x, w) }", w=weight(64, 64)
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(NEGATE, tmp_path / "model.onnx")


def files() -> set[str]:
    return set(os.listdir()) - {"model.onnx"}


def load(model, *flags: str) -> OMExecutionSession:
    return OMExecutionSession(str(build(model, Path.cwd(), *flags)))


@pytest.fixture
def refusal(capsys):
    def message(*arguments: str) -> str:
        before = files()
        assert zdlc.main(arguments) == 1
        assert files() == before
        return capsys.readouterr().err

    return message


@pytest.mark.parametrize(
    ("line", "made"),
    [
        ("model.onnx", {"model.so"}),
        ("-O3 model.onnx -EmitObj -o other.v1", {"other.v1.o"}),
        ("--EmitJNI --o=other model.onnx", {"other.jar"}),
        ("--EmitONNXIR model.onnx", {"model.onnx.mlir", "model.tmp"}),
        ("--EmitLLVMIR model.onnx", {"model.onnx.mlir"}),
    ],
)
def test_the_files_that_are_made(line, made):
    assert zdlc.main(line.split()) == 0
    assert files() == made


def test_the_commands_themselves():
    assert "--EmitLib" in output_of("zdlc")
    assert "onnxjit" in output_of("onnx-mlir", "--version")
    assert Path(output_of("zdlc", "--print-runtime-dir").strip(), "lib/javaruntime.jar").exists()
    assert cli.main(["compile", "-EmitLLVMIR", "model.onnx"]) == 0
    assert "@run_main_graph(" in Path("model.onnx.mlir").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--emitlib model.onnx", "did you mean '--EmitLib'"),
        ("model.onnx --mcpu", "--mcpu needs a value"),
        ("model.onnx --mcpu=z99", "there is no CPU 'z99'"),
        ("model.onnx --mtriple=s390x-ibm-zos", "only for Linux"),
        ("model.onnx --mtriple=riscv64-linux-gnu", "only for Linux"),
        ("model.onnx --parallel=often", "true or false"),
        ("model.onnx --tag=a/b", "the tag 'a/b'"),
        ("model.onnx --shapeInformation=3:1x3", "there is no input 3"),
        ("model.onnx -o absent/model", "there is no folder 'absent'"),
        ("model.onnx other.onnx", "expected one model"),
        ("absent.onnx", "No such file"),
    ],
)
def test_refusals(refusal, line, message):
    assert message in refusal(*line.split())


def test_a_failure_keeps_the_earlier_output(refusal, monkeypatch):
    Path("model.so").write_text("earlier")
    Path("g++").write_text("#!/bin/sh\necho 'disk full' >&2; exit 1")
    Path("g++").chmod(0o755)
    monkeypatch.setenv("PATH", os.getcwd())
    assert "disk full" in refusal("model.onnx")
    assert Path("model.so").read_text() == "earlier"
    assert "g++-s390x-linux-gnu" in refusal("model.onnx", "--mcpu=z16")
    assert zdlc.main(["model.onnx", "--mcpu=z16", "--EmitObj"]) == 0


def test_flags_without_effect_are_noted(capsys):
    flags = "--maccel=NNPA --preserveMLIR -Xopt -O3 -L/usr/lib --verifyInputTensors=false"
    assert_array_equal(load(NEGATE, *flags.split()).run([X])[0], -X)
    notes = capsys.readouterr().err
    assert "--preserveMLIR, --Xopt, -L" in notes
    assert "warning: --maccel=NNPA" in notes


@pytest.mark.parametrize(
    "flag",
    [
        *("--nnpa-quant-dynamic", "--nnpa-quant-dynamic=symActivation,symWeight"),
        *("--nnpa-epsilon=1e-3", "--nnpa-epsilon 1e-3", "--nnpa-cpu-dql", "--ops-for-call=Conv"),
        *("--disable-zhigh-to-onnx", "--onnx-hybrid-pass=false", "--do-not-emit-full-mlir-code"),
        *("--enable-krnl-buffer-reuse", "--use-old-bufferization", "--EmitZHighIR"),
    ],
)
def test_flags_of_later_versions_are_taken_with_a_note(capsys, flag):
    assert zdlc.main(["--EmitONNXIR", *flag.split(), "model.onnx"]) == 0
    assert files() == {"model.onnx.mlir", "model.tmp"}
    (note,) = capsys.readouterr().err.splitlines()
    assert note.startswith("onnxjit note") and re.split("[= ]", flag)[0] in note


@pytest.mark.parametrize(
    ("flag", "stage"), [("--EmitZHighIR", "graph"), ("--EmitZLowIR", "program")]
)
def test_an_accelerators_stage_gives_the_cpus(flag, stage):
    assert zdlc.main([flag, "--EmitLib", "--mcpu=native", "model.onnx"]) == 0
    assert Path("model.onnx.mlir").read_text() == onnxjit.dump("model.onnx", stage)


def test_an_extension_in_the_base_is_noted(capsys):
    assert zdlc.main(["--EmitObj", "-o", "x.o", str(save(NEGATE, Path("noted.onnx")))]) == 0
    assert Path("x.o.o").exists()
    assert "the output is 'x.o.o'" in capsys.readouterr().err


def test_op_stats_and_rules_for_the_accelerator(capfd):
    rule = {"device": "nnpa", "node_type": "onnx.Neg", "onnx_node_name": ".*"}
    Path("rules.json").write_text(json.dumps({"device_placement": [rule]}))
    session = load(
        NEGATE, "--onnx-op-stats", "JSON", "--nnpa-load-device-placement-file=rules.json"
    )
    printed = capfd.readouterr()
    assert json.loads(printed.out) == {"func.func": 1, "func.return": 1, "onnx.Neg": 1}
    assert "compiling for the CPU" in printed.err
    assert_array_equal(session.run([X])[0], -X)


def test_the_environment_comes_first(monkeypatch):
    monkeypatch.setenv("ONNX_MLIR_FLAGS", "--tag=First -O3")
    monkeypatch.setenv("MINE", "--tag none")
    assert load(NEGATE).entry_points() == ["run_main_graph", "run_main_graph_first"]
    assert load(NEGATE, "--tag=b-1.x").entry_points()[1] == "run_main_graph_b-1.x"
    assert load(NEGATE, "--customEnvFlags=MINE").entry_points() == ["run_main_graph"]


def test_standard_input_and_json(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("model.onnx").read_bytes())))
    onnx.save(text_model(NEGATE), "text.json")
    Path("text.json").write_text(Path("text.json").read_text(), encoding="utf-16")
    for model, library in (("-", "stdin.so"), ("text.json", "text.so")):
        assert zdlc.main([model]) == 0
        assert_array_equal(OMExecutionSession(library).run([X])[0], -X)


def test_shape_information():
    session = load(ADD, "--shapeInformation", "-1:5x-1")
    assert [entry["dims"] for entry in json.loads(session.input_signature())] == [[5, -1]] * 2
    assert json.loads(session.output_signature())[0]["dims"] == [5, -1]


def test_equal_names_become_checks():
    assert load(ADD).run([X, X[:1]])[0].shape == (2, 3)
    with pytest.raises(RuntimeError, match="dimension 0 of the input 1: expect 2, but got 1"):
        load(ADD, "--dimParams=0:0=n|1:0=n").run([X, X[:1]])


def test_a_fault_in_the_data_names_its_node():
    graph = "g (float[2, 3] x, int64[1] i) => (float[1, 3] y) { [pick] y = Gather(x, i) }"
    with pytest.raises(RuntimeError, match=r"(?s)Invalid argument.*Gather 'pick'"):
        load(graph).run([X, np.array([9])])


def test_a_value_that_only_a_run_gives(refusal):
    graph = """g (float[2, 3] x, int64[1] axes) => (float[?] y) {
        [total] y = ReduceSum<keepdims = 0>(x, axes)
    }"""
    message = refusal(str(save(graph, Path("model.onnx"))))
    assert "ReduceSum 'total'" in message and "--assume=total:" in message
    assert "no such node" in refusal("model.onnx", "--assume=total:1", "--assume=other:1")
    assert "expected numbers" in refusal("model.onnx", "--assume=total:one")
    session = load(graph, "--assume=total:1")
    assert_allclose(session.run([X, np.array([1])])[0], X.sum(1), rtol=1e-6)
    with pytest.raises(RuntimeError, match="--assume"):
        session.run([X, np.array([0])])


def test_an_input_without_a_rank(refusal):
    graph = "g (float[] x) => (float[] y) { [turn] y = Transpose(x) }"
    message = refusal(str(save(graph, Path("model.onnx"))))
    assert "Transpose 'turn'" in message and "--shapeInformation=0:" in message
    assert_array_equal(load(graph, "--shapeInformation=0:-1x-1").run([X])[0], X.T)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("g (float[2] x) => (seq(float[2]) y) { y = SequenceConstruct(x) }", "tensors only"),
        ('g (string[2] x) => (bool[2] y) { y = RegexFullMatch<pattern = "a">(x) }', "regular"),
    ],
)
def test_what_a_library_cannot_do(refusal, graph, message):
    assert message in refusal(str(save(graph, Path("model.onnx"))))


def test_constants_in_a_side_file(monkeypatch):
    x, apart = random(2, 64), "--constants-to-file-total-threshold=0.000001"
    for flags in ([], [apart, "--store-constants-to-file=false"]):
        embedded = build(PRODUCT, Path.cwd(), *flags).stat().st_size
        assert files() == {"model.so"}
    session = load(PRODUCT, apart)
    assert Path("model.so").stat().st_size < embedded - 10_000

    Path("elsewhere").mkdir()
    Path("model.constants.bin").rename("elsewhere/model.constants.bin")
    Path("model.constants.bin").write_bytes(b"stale")
    with pytest.raises(RuntimeError, match=r"(?s)No such file.*another compilation"):
        session.run([x])
    monkeypatch.setenv("OM_CONSTANT_PATH", "elsewhere")
    assert_allclose(session.run([x])[0], x @ weight(64, 64), atol=1e-5)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
@pytest.mark.parametrize(
    ("flags", "limit", "has_workers"),
    [([], "2", False), (["--parallel"], "2", True), (["--parallel"], "1", False)],
)
def test_threads(flags, limit, has_workers, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", limit)
    session, x = load(PRODUCT, *flags), random(4000, 64)
    before = set(os.listdir("/proc/self/task"))
    (y,) = session.run([x])
    assert bool(set(os.listdir("/proc/self/task")) - before) == has_workers
    assert_allclose(y, x @ weight(64, 64), atol=1e-5)
