"""Seeded random graphs, judged by a float64 evaluation in NumPy and by ONNX Runtime."""

from collections import Counter
from functools import partial

import pytest

from tests.engine.random_graphs.layers import LAYERS
from tests.engine.random_graphs.shrink import describe, shrink
from tests.engine.random_graphs.trials import draw, outcomes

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
