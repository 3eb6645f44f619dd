"""onnxjit verify."""

import json

import onnx
import pytest
from onnxjit.cli import main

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
