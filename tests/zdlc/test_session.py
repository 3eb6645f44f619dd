"""An exported library in an ordinary session."""

import numpy as np
import onnxjit
import pytest
from numpy.testing import assert_array_equal
from onnxjit.cli import main

from tests.operators.support import random
from tests.zdlc.support import NEGATE, SQUARE, build

X = random(2, 3)


def test_a_library_runs_like_a_model(tmp_path, capsys):
    graph = """g (float[n, 3] x, string[n] words) => (float[n, 3] y, string[n] twice) {
        y = Neg(x)
        twice = StringConcat(words, words)
    }"""
    library = build(graph, tmp_path)
    with onnxjit.ExecutionSession(library) as session:
        assert [port.type for port in session.inputs] == ["float32[?, 3]", "string[?]"]
        y, twice = session.run({"words": ["a", "字"], "x": X})
        out = np.empty_like(X)
        session.run([X * 2, ["", ""]], outputs=["y"], out=out)
        with pytest.raises(onnxjit.InvalidInput, match="'x' has the wrong size"):
            session.run([X.T, ["a", "b"]])
        with pytest.raises(onnxjit.InvalidInput, match="expect 2, but got 1"):
            session.run([X, ["a"]])
        assert session.stats.kernels_compiled == 0
    assert_array_equal([y, out], [-X, -2 * X])
    assert list(twice) == ["aa", "字字"]

    assert main(["run", str(build(NEGATE, tmp_path)), "--shape", "x:5x3"]) == 0
    assert "float32[5, 3]" in capsys.readouterr().out


def test_a_new_file_at_the_same_path_is_a_new_model(tmp_path):
    sessions = [onnxjit.ExecutionSession(build(graph, tmp_path)) for graph in (NEGATE, SQUARE)]
    assert_array_equal([session.run(X)[0] for session in sessions], [-X, X * X])


def test_what_is_not_loaded(tmp_path):
    library = build(NEGATE, tmp_path)
    with pytest.raises(onnxjit.InvalidModel):
        onnxjit.ExecutionSession(library.replace(tmp_path / "model.onnx"))
    with pytest.raises(onnxjit.InvalidModel, match="has no run_main_graph"):
        onnxjit.ExecutionSession(f"{onnxjit.get_prefix()}/lib/libonnxjit.so")
    library.write_text("<html>")
    with pytest.raises(onnxjit.InvalidModel, match=r"model\.so': file too short"):
        onnxjit.ExecutionSession(library)
