"""The JIT against the interpreter, and against ONNX Runtime, since those two share a lowering."""

import pytest

from tests.engine.levels import LEVELS
from tests.engine.random_graphs.compare import Oracle, interpreter
from tests.engine.random_graphs.generate import generate
from tests.engine.random_graphs.graph import Graph, Style
from tests.engine.random_graphs.layers import LAYERS, generate_layer
from tests.engine.random_graphs.peer import peer
from tests.engine.random_graphs.shrink import reports

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

# ONNX Runtime lacks many kernels for other types, and has its own ways with NaN and empty tensors.
PORTABLE = Style(dtypes=("float32",), empty=0)


def seeds(quick: int, full: int) -> list[object]:
    return [
        pytest.param(range(quick), id="quick"),
        pytest.param(range(quick, full), id="full", marks=pytest.mark.full),
    ]


def assert_all_agree(graphs: dict[int, Graph], level: str, oracle: Oracle = interpreter) -> None:
    for report in reports({seed: (g, f"--mcpu={level}") for seed, g in graphs.items()}, oracle):
        pytest.fail(report, pytrace=False)


@pytest.mark.parametrize("numbers", seeds(150, 3000))
@pytest.mark.parametrize("level", LEVELS)
def test_graphs(level, numbers):
    share = numbers[LEVELS.index(level) :: len(LEVELS)]
    assert_all_agree({seed: generate(seed) for seed in share}, level)


@pytest.mark.parametrize("numbers", seeds(15, 300))
@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("layer", LAYERS)
def test_layers(layer, level, numbers):
    share = numbers[LEVELS.index(level) :: len(LEVELS)]
    assert_all_agree({seed: generate_layer(LAYERS[layer], seed) for seed in share}, level)


@pytest.mark.parametrize("numbers", seeds(40, 600))
def test_graphs_against_onnx_runtime(numbers):
    assert_all_agree({seed: generate(seed, PORTABLE) for seed in numbers}, "native", peer)


@pytest.mark.parametrize("numbers", seeds(3, 40))
@pytest.mark.parametrize("layer", LAYERS)
def test_layers_against_onnx_runtime(layer, numbers):
    graphs = {seed: generate_layer(LAYERS[layer], seed, PORTABLE) for seed in numbers}
    assert_all_agree(graphs, "native", peer)
