"""Seeded random graphs, judged by a float64 evaluation in NumPy and by ONNX Runtime."""

from collections import Counter
from functools import partial

import numpy as np
import onnxjit
import pytest

from tests.engine.random_graphs.graph import element_type
from tests.engine.random_graphs.layers import LAYERS
from tests.engine.random_graphs.shrink import describe, shrink
from tests.engine.random_graphs.trials import draw, outcomes
from tests.operators.support import check, node_model, onnx_runtime, random, text_model

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def seeds(quick: int, full: int, batch: int) -> list[object]:
    return [
        pytest.param(
            range(start, start + batch), id=str(start), marks=[pytest.mark.full] * (start >= quick)
        )
        for start in range(0, full, batch)
    ]


def assert_all_agree(trial_of, numbers) -> Counter:
    counts = Counter()
    for seed, outcome in zip(numbers, outcomes(trial_of, numbers), strict=True):
        if outcome.fault:
            report = describe(*shrink(trial_of(seed), outcome.fault))
            pytest.fail(f"seed {seed}: {report}", pytrace=False)
        counts += outcome.counts
    return counts


@pytest.mark.parametrize("numbers", seeds(300, 6000, batch=100))
def test_graphs(numbers):
    counts = assert_all_agree(draw, numbers)
    # Agreement means little unless both judges had something to say.
    assert counts["runs_with_peer"] > 0.8 * counts["runs"]
    assert counts["narrow_outputs"] > 0.8 * counts["outputs"]


@pytest.mark.parametrize("numbers", seeds(12, 240, batch=12))
@pytest.mark.parametrize("layer", LAYERS)
def test_layers(layer, numbers):
    assert_all_agree(partial(draw, layer=layer), numbers)


@pytest.mark.parametrize("narrow", [np.int8, np.int16])
@pytest.mark.parametrize("wide", [np.float32, np.float64, np.int32])
def test_a_narrowing_store_of_one_lane_stays_in_its_buffer(wide, narrow):
    """With AVX-512, LLVM makes a store of the wide element out of such a masked store."""
    model, feed = node_model("Cast", np.arange(17, dtype=wide), to=element_type(narrow))
    buffer = np.full(21, 77, narrow)
    with onnxjit.ExecutionSession(model, backend="cpu", cache=False) as session:
        session.run(feed, out=[buffer[:17]])
    assert buffer.tolist() == [*range(17), 77, 77, 77, 77]


def test_an_omitted_input_does_not_depend_on_an_omitted_output():
    model = text_model(
        """g (float[1,2,8] x, float[8] scale) => (float[1,2,8] y, float[1,2,8] total) {
            y, "", "", total = com.microsoft.SkipLayerNormalization(x, x, scale, "", scale)
        }"""
    )
    check(model, {"x": random(1, 2, 8), "scale": random(8)}, onnx_runtime)
