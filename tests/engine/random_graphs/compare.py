"""Holds onnxjit's results for a graph to those of its two judges.

The NumPy evaluation gives each element the interval of its right values, and onnxjit has to be
within it. ONNX Runtime has to be within it too, once it is widened to the accuracy that ONNX
Runtime has. So neither onnxjit nor the evaluation can read an operator differently from it.
"""

import random
from collections import Counter
from collections.abc import Sequence

import numpy as np
import onnxjit

from tests.engine.guard_pages import SIDES, guarded

from .graph import Graph, is_fixed
from .peer import peer_results
from .reference import evaluate
from .reference.interval import Interval

# An interval counts as narrow up to this share of its tensor's typical magnitude.
NARROW = 0.01


class WrongResult(AssertionError):
    """onnxjit is outside the interval."""


class JudgesDisagree(AssertionError):
    """ONNX Runtime is outside the interval: it is wrong, or the evaluation is."""


def mismatch(actual: np.ndarray, expected: Interval) -> str | None:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"got {actual.dtype}{actual.shape}, expected {expected.dtype}{expected.shape}"
    actual = actual.astype(expected.low.dtype, copy=False)
    right = (expected.low <= actual) & (actual <= expected.high)
    if right.all():
        return None
    wrong = np.argwhere(~(right | expected.unknown | (np.isnan(actual) & np.isnan(expected.low))))
    if not len(wrong):
        return None
    first = tuple(wrong[0].tolist())
    low, high = expected.low[first], expected.high[first]
    wanted = f"from {low!s} to {high!s}" if low < high else str(low)
    return (
        f"{len(wrong)} of {actual.size} are wrong; {list(first)} is {actual[first]!s}, not {wanted}"
    )


def first_mismatch(g: Graph, results: Sequence[np.ndarray], answer: list[Interval]) -> str | None:
    for name, actual, expected in zip(g.outputs, results, answer, strict=True):
        if text := mismatch(actual, expected):
            return f"{name}: {text}"
    return None


def assert_right(
    g: Graph, results: Sequence[np.ndarray], answer: list[Interval], where: str
) -> None:
    if text := first_mismatch(g, results, answer):
        raise WrongResult(f"{where}, {text}")


def assert_agrees(g: Graph, flags: str, is_thorough: bool = True) -> Counter[str]:
    """Each run goes through one session, with inputs and outputs against guard pages.

    `is_thorough` adds the interpreter, and sizes that the graph was not drawn for. Returns counts
    that show how much the judges had to say.
    """
    model, runs = g.model(), g.runs()
    answers = [evaluate(model, feed) for feed in runs]
    counts = Counter(runs=len(runs), runs_with_peer=_consult_peer(g, answers))
    with onnxjit.ExecutionSession(model, cache=False, flags=f"--backend=cpu {flags}") as session:
        for run, (feed, answer) in enumerate(zip(runs, answers, strict=True)):
            for side in reversed(SIDES):
                inputs = {name: guarded(array, side) for name, array in feed.items()}
                out = None
                if side == "end":
                    out = [guarded(np.full(x.shape, 77, x.dtype), side) for x in answer]
                results = session.run(inputs, out=out)
                assert_right(g, results, answer, f"in run {run}")
            counts.update(outputs=len(answer), narrow_outputs=sum(map(_is_narrow, answer)))
        if is_thorough:
            with onnxjit.ExecutionSession(model, backend="interpreter", cache=False) as interpreter:
                for run, (feed, answer) in enumerate(zip(runs, answers, strict=True)):
                    assert_right(g, interpreter.run(feed), answer, f"interpreted, in run {run}")
                _assert_survives(g, session, interpreter)
    return counts


def _consult_peer(g: Graph, answers: list[list[Interval]]) -> int:
    """Returns the number of runs that ONNX Runtime took."""
    outcomes = peer_results(g)
    for run, (feed, results) in enumerate(zip(g.runs(), outcomes, strict=True)):
        for name, expected in zip(g.outputs, answers[run], strict=True):
            assert expected.shape == tuple(size[run] for size in g.tensors[name].shape), name
        if results is None or not first_mismatch(g, results, answers[run]):
            continue
        if text := first_mismatch(g, results, evaluate(g.model(), feed, is_lenient=True)):
            raise JudgesDisagree(f"on ONNX Runtime, in run {run}, {text}")
    return sum(results is not None for results in outcomes)


def _is_narrow(x: Interval) -> bool:
    """Whether at least half of its elements are."""
    if x.low is x.high or not x.low.size:
        return True
    with np.errstate(all="ignore"):
        low, high = x.low.astype(np.float64), x.high.astype(np.float64)
        sizes = abs(high[np.isfinite(high) & (x.is_float | ~x.inexact)])
        return (
            2 * np.sum(~x.inexact | (high - low <= NARROW * sizes.sum() / sizes.size)) >= low.size
        )


def _assert_survives(
    g: Graph, session: onnxjit.ExecutionSession, interpreter: onnxjit.ExecutionSession
) -> None:
    """With sizes that the graph was not drawn for, a run gives an answer or a proper refusal."""
    names = g.runs()[0].keys()
    dynamic = sorted({size for n in names for size in g.tensors[n].shape if not is_fixed(size)})
    rng = random.Random(str(dynamic))
    for side in SIDES if dynamic else ():
        lengths = {size: rng.choice([size[0], rng.randint(0, size[0])]) for size in dynamic}
        feed = {}
        for name in names:
            window = [slice(lengths.get(size)) for size in g.tensors[name].shape]
            feed[name] = guarded(g.feeds[name][0][(*window, ...)], side)
        results, interpreted = _try_run(session, feed), _try_run(interpreter, feed)
        # The interpreter alone may refuse: fusion drops the checks of elements that nothing reads.
        if interpreted is None:
            continue
        assert results is not None, f"refused with the sizes {lengths}"
        try:
            answer = evaluate(g.model(), feed)
        except (ValueError, IndexError, KeyError):
            continue  # The definitions cover only what the generator draws.
        assert_right(g, results, answer, f"with the sizes {lengths}")


def _try_run(
    session: onnxjit.ExecutionSession, feed: dict[str, np.ndarray]
) -> list[np.ndarray] | None:
    try:
        return session.run(feed)
    except (onnxjit.InvalidInput, onnxjit.RunError) as error:
        assert "internal" not in str(error), error
        return None
