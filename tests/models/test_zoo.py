"""onnxjit gives ONNX Runtime's answers on whole models."""

import onnxjit
import pytest
from numpy.random import default_rng

from bench.zoo.cases import CASES
from bench.zoo.inputs import images
from bench.zoo.minilm import sentences
from bench.zoo.photographs import photographs
from bench.zoo.reference import Reference, depends_on_input

# (batch, length): the extremes, and sizes on either side of a vector's or a tile's width.
MINILM_SHAPES = [
    (1, 1),
    (32, 1),
    (1, 2),
    (3, 7),
    (2, 15),
    (1, 16),
    (5, 17),
    (31, 33),
    (8, 64),
    (7, 129),
    (2, 511),
    (1, 512),
    (32, 512),
    (1, 3),
]


def load(case):
    """Without the cache, so that the compiler is what gets tested."""
    return onnxjit.ExecutionSession(case.model_file(), cache=False)


def assert_one_compile_serves(case, feeds):
    reference = Reference(case.model_file())
    with load(case) as session:
        compiled_at_load = session.stats.kernels_compiled
        for feed in feeds:
            shapes = {name: array.shape for name, array in feed.items()}
            mismatch = case.tolerance.mismatch(session.run(feed), reference.run(feed))
            assert mismatch is None, f"{mismatch} at {shapes}"
            assert session.stats.kernels_compiled == compiled_at_load, f"compiled for {shapes}"


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.mode])
def test_matches_onnx_runtime_and_depends_on_its_input(name):
    case = CASES[name]
    feeds = [case.inputs(seed) for seed in (1, 2)]
    with load(case) as session:
        answers = [session.run(feed) for feed in feeds]

    reference = Reference(case.model_file())
    for feed, answer in zip(feeds, answers, strict=True):
        assert case.tolerance.mismatch(answer, reference.run(feed)) is None
    assert depends_on_input(*answers, case.tolerance)


@pytest.mark.parametrize("name", ["resnet50", "mobilenetv2"])
def test_one_session_serves_every_batch_size(name):
    rng = default_rng(1)
    feeds = (images(rng, 224, batch=batch) for batch in (1, 2, 3, 8, 5, 1))
    assert_one_compile_serves(CASES[name], feeds)


def test_one_minilm_session_serves_every_batch_size_and_length():
    rng = default_rng(1)
    feeds = (sentences(rng, length, batch) for batch, length in MINILM_SHAPES)
    assert_one_compile_serves(CASES["minilm_16"], feeds)


def test_trained_resnet50_names_the_same_five_classes_for_photographs():
    case = CASES["resnet50_trained"]
    feed = photographs(224)
    with load(case) as session:
        (actual,) = session.run(feed)
    (expected,) = Reference(case.model_file()).run(feed)

    assert case.tolerance.mismatch([actual], [expected]) is None
    assert (-actual).argsort()[:, :5].tolist() == (-expected).argsort()[:, :5].tolist()
    assert len(set(actual.argmax(axis=1))) == len(actual)
