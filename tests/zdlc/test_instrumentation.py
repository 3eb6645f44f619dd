"""Reports of time and memory, from libraries and from sessions."""

import ctypes
import re

import onnxjit
import pytest
from PyRuntime import OMExecutionSession

from tests.operators.support import random, text_model
from tests.zdlc.support import build

GRAPH = """g (float[4, 4] x) => (float[4, 4] y, float[4, 2] top) <int64[1] k = {2}> {
    [product] y = MatMul(x, x)
    top, places = TopK(y, k)
}"""
ALL = "--instrument-ops=onnx.* --InstrumentAfterOp --InstrumentReportTime --InstrumentReportMemory"
START = "==START-REPORT=="


@pytest.fixture(params=["library", "session"])
def report(request, tmp_path, capfd):
    """The lines of one run, with S for each time and N for each other number."""

    def lines(flags: str) -> list[str]:
        if request.param == "library":
            session = OMExecutionSession(str(build(GRAPH, tmp_path, *flags.split())))
        else:
            session = onnxjit.ExecutionSession(text_model(GRAPH), flags=flags)
        capfd.readouterr()
        session.run([random(4, 4)])
        text = re.sub(r"\d+\.\d{6}", "S", capfd.readouterr().out)
        return re.sub(r"(?<=[#:]) *\d+|\d+", "N", text).splitlines()

    return lines


def test_profile(report):
    assert report("--profile-ir=Onnx") == [
        START,
        "==PERF-REPORT==, onnx.MatMul, product, before, S, S",
        "==PERF-REPORT==, onnx.MatMul, product, after, S, S",
        "==PERF-REPORT==, onnx.TopK, NOTSET, before, S, S",
        "==PERF-REPORT==, onnx.TopK, NOTSET, after, S, S",
    ]


def test_patterns_match_whole_names(report):
    flags = "--instrument-ops=TopK,onnx.M*l --InstrumentBeforeOp"
    assert report(flags) == [START, "==TICK-REPORT==, N"]


def test_the_numbered_format(report):
    assert report(f"{ALL} --instrument-format=numbered") == [
        "#N) after  onnx.MatMul Time elapsed: S accumulated: S VMem:N (product)",
        "#N) after  onnx.TopK Time elapsed: S accumulated: S VMem:N",
    ]


def test_the_environment(report, monkeypatch, tmp_path):
    monkeypatch.setenv("ONNX_MLIR_NO_INSTRUMENT_TIME", "")
    assert report(ALL)[1] == "==MEM-REPORT==, onnx.MatMul, product, after, N"
    monkeypatch.setenv("ONNX_MLIR_INSTRUMENT_FILE", str(tmp_path / "report"))
    assert report(ALL) == []
    assert (tmp_path / "report").read_text().count("==MEM-REPORT==") == 2
    monkeypatch.delenv("ONNX_MLIR_INSTRUMENT_FILE")
    monkeypatch.setenv("ONNX_MLIR_NO_INSTRUMENT", "1")
    assert report(ALL) == []


def test_an_accelerators_stage_says_that_it_is_empty(tmp_path, capfd):
    library = build(GRAPH, tmp_path, "--profile-ir=ZHigh")
    assert "this model has none" in capfd.readouterr().err
    ctypes.CDLL(library).OMInstrumentInit()
    assert capfd.readouterr().out == f"{START}\n"
