"""onnxjit verify."""

import json
import time

import numpy as np
import onnx
import pytest
from onnxjit.cli import main, progress
from onnxjit.cli.commands import verify

from tests.bindings.programs import DIGITS
from tests.operators.support import text_model


def test_back_ends_that_agree(capsys):
    assert main(["verify", str(DIGITS)]) == 0
    assert capsys.readouterr().out == "cpu and interpreter agree\n"


@pytest.mark.parametrize("position", range(5))
def test_it_names_the_node_where_they_part(position, tmp_path, capsys):
    # Without a seed, no two sessions draw the same numbers.
    operators = ["RandomUniformLike" if i == position else "Sin" for i in range(5)]
    nodes = [f"v{i + 1} = {operator}(v{i})" for i, operator in enumerate(operators)]
    model = text_model(f"g (float[n, 8] v0) => (v5) {{ {' '.join(reversed(nodes))} }}")
    onnx.save(model, tmp_path / "model.onnx")

    assert main(["verify", str(tmp_path / "model.onnx"), "--json"]) == 1
    printed = capsys.readouterr()
    node = f"RandomUniformLike 'v{position + 1}'"
    assert json.loads(printed.out)["node"] == node
    assert f"cpu and interpreter part at {node}: 'v{position + 1}' differs in" in printed.err


def chain(position, culprit):
    """Its nodes need a constant, a shape and a sequence that were made long before them."""
    nodes = ["two = Add(one, one)  shape = Shape(v0)  items = SequenceConstruct(v0)"]
    for i in range(8):
        nodes.append(f"t{i} = Reshape(v{i}, shape)")
        nodes.append(
            f"v{i + 1} = " + (culprit if i == position else "Mul({0}, two)").format(f"t{i}")
        )
        if i == 2:
            nodes.append("count = SequenceLength(items)")
    constants = "float one = {1}, float zero = {0}"
    return text_model(f"g (float[n, 8] v0) => (v8, count) <{constants}> {{ {' '.join(nodes)} }}")


@pytest.mark.parametrize("position", [0, 3, 7])
def test_it_names_the_first_node_that_makes_a_nan(position, tmp_path, capsys):
    onnx.save(chain(position, "Mod<fmod = 1>({0}, zero)"), tmp_path / "model.onnx")
    assert main(["verify", str(tmp_path / "model.onnx"), "--dim=n:2"]) == 0
    name = f"'v{position + 1}'"
    assert capsys.readouterr().out == (
        f"the first NaN arises at Mod {name}: {name} has NaN in 16 of its elements\n"
        "cpu and interpreter agree\n"
    )


def test_a_nan_that_was_fed_is_nobodys_fault(small_models, tmp_path, capsys):
    np.save(tmp_path / "x.npy", np.float32([[np.nan]]))
    assert main(["verify", str(small_models / "negate.onnx"), str(tmp_path / "x.npy")]) == 0
    assert capsys.readouterr().out == "cpu and interpreter agree\n"


def test_weights_stay_constants_after_a_cut(tmp_path, capsys):
    model = text_model("""g (float[4, 64] x) => (y) {
        a = Neg(x)  b = Neg(a)  c = Neg(b)  d = MatMul(c, w)  y = Neg(d) }""")
    weights = np.random.default_rng(0).normal(size=(64, 64)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, tmp_path / "model.onnx")
    assert main(["verify", str(tmp_path / "model.onnx"), "--weights=f16", "--tolerance=1e-5"]) == 1
    assert "part at MatMul 'd'" in capsys.readouterr().err


def test_a_large_model_keeps_its_products_compiled(monkeypatch, capsys):
    monkeypatch.setattr(verify, "_MOST_INTERPRETED_FLOPS", 1000)
    assert main(["verify", str(DIGITS), "--json"]) == 0
    assert "Conv" in json.loads(capsys.readouterr().out)["compiled"]
    assert main(["verify", str(DIGITS), "--json", "--reference=interpreter"]) == 0
    assert json.loads(capsys.readouterr().out)["compiled"] == []


def test_verify_reports_its_stages(tmp_path, monkeypatch):
    titles = []

    class Recorded(progress.Progress):
        def __setattr__(self, name, value):
            if name == "title":
                titles.append(value)
            super().__setattr__(name, value)

    monkeypatch.setattr(verify, "Progress", Recorded)
    onnx.save(chain(3, "Mod<fmod = 1>({0}, zero)"), tmp_path / "model.onnx")
    assert main(["verify", str(tmp_path / "model.onnx")]) == 0
    assert titles[:3] == ["compiling the model", "running it on cpu", "seeking the first NaN"]
    assert "running it on interpreter" in titles


def test_long_work_shows_each_stage_in_a_log(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_LOG_QUIET_SECONDS", 0)
    with progress.Progress("") as shown:
        for shown.title in ("compiling", "running"):
            deadline, printed = time.monotonic() + 60, ""
            while shown.title not in printed and time.monotonic() < deadline:
                time.sleep(0.01)
                printed += capsys.readouterr().err
            assert f" s: {shown.title}\n" in printed
