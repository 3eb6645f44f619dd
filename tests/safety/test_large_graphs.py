"""Long chains and wide graphs load, run and close on a small stack."""

import pytest

from bench.graphs.families import FAMILIES, feed_for, make
from tests.operators.support import assert_same, onnx_runtime, run
from tests.safety.support import on_small_stack


@pytest.mark.parametrize("nodes", [600, pytest.param(5000, marks=pytest.mark.full)])
@pytest.mark.parametrize("family", FAMILIES)
def test_matches_onnx_runtime(family, nodes):
    model = make(family, nodes)
    feed = feed_for([port.name for port in model.graph.input])
    assert_same(on_small_stack(lambda: run(model, feed)), onnx_runtime(model, feed), 0, 0)
