"""Runs graphs on the JIT and on an oracle, in a child process that is free to crash."""

import faulthandler
import functools
import os
import random
import signal
from collections.abc import Callable, Iterable

import numpy as np
import onnx
import onnxjit

from tests.engine.guard_pages import SIDES, guarded
from tests.operators.support import assert_same, text_model

from .graph import Graph, is_fixed

Oracle = Callable[[onnx.ModelProto, list[dict[str, np.ndarray]]], list[list[np.ndarray]]]
Trial = tuple[Graph, str]  # With the JIT's flags.

# Only to end a hang.
PATIENCE_SECONDS = 120


def interpreter(
    model: onnx.ModelProto, runs: list[dict[str, np.ndarray]]
) -> list[list[np.ndarray]]:
    with onnxjit.ExecutionSession(model, backend="interpreter", cache=False) as session:
        return [session.run(feed) for feed in runs]


def assert_agrees(g: Graph, flags: str, oracle: Oracle) -> None:
    """Each run goes through one session, with inputs and outputs against guard pages."""
    model, runs = g.model(), g.runs()
    answers = oracle(model, runs)
    flags += "" if g.allows_winograd else " --no-winograd"
    with onnxjit.ExecutionSession(model, cache=False, flags=f"--backend=cpu {flags}") as session:
        for run, (feed, answer) in enumerate(zip(runs, answers, strict=True)):
            for side in SIDES:
                out = [guarded(np.full_like(array, 77), side) for array in answer]
                inputs = {name: guarded(array, side) for name, array in feed.items()}
                results = session.run(inputs, out=out if side == "end" else None)
                for name, actual, expected in zip(g.outputs, results, answer, strict=True):
                    tensor, where = g.tensors[name], f"{name} in run {run}"
                    assert actual.shape == tuple(size[run] for size in tensor.shape), where
                    assert_same(actual, expected, 0, tensor.error, where)
        if oracle is interpreter:
            assert_survives(g, session)


def assert_survives(g: Graph, session: onnxjit.ExecutionSession) -> None:
    """With sizes that the graph was not drawn for, a run gives an answer or a proper refusal."""
    names = g.runs()[0].keys()
    dynamic = sorted({size for n in names for size in g.tensors[n].shape if not is_fixed(size)})
    if not dynamic:
        return
    rng = random.Random(str(dynamic))
    oracle = onnxjit.ExecutionSession(g.model(), backend="interpreter", cache=False)
    for side in SIDES * 2:
        lengths = {size: rng.choice([size[0], rng.randint(0, size[0])]) for size in dynamic}
        feed = {}
        for name in names:
            window = [slice(lengths.get(size)) for size in g.tensors[name].shape]
            feed[name] = guarded(g.feeds[name][0][(*window, ...)], side)
        results, answer = _try_run(session, feed), _try_run(oracle, feed)
        # The interpreter alone may refuse: fusion drops the checks of elements that nothing reads.
        assert results is not None or answer is None, f"refused with the sizes {lengths}"
        for name, actual, expected in zip(g.outputs, results or [], answer or [], strict=False):
            assert_same(actual, expected, 0, g.tensors[name].error, f"{name} with {lengths}")


def _try_run(
    session: onnxjit.ExecutionSession, feed: dict[str, np.ndarray]
) -> list[np.ndarray] | None:
    try:
        return session.run(feed)
    except (onnxjit.InvalidInput, onnxjit.RunError) as error:
        assert "internal" not in str(error), error
        return None


@functools.cache
def _warm_up() -> None:
    """Sets up ONNX's schemas and LLVM once, rather than in each child."""
    model = text_model("g (float[2] x) => (float[2] y) { y = Relu(x) }")
    onnxjit.ExecutionSession(model, backend="cpu", cache=False).close()


def find_fault(trials: Iterable[Trial], oracle: Oracle = interpreter) -> str | None:
    """What first went wrong, if anything. It starts with the kind of fault and a colon."""
    _warm_up()
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            faulthandler.disable()
            for g, flags in trials:
                signal.alarm(PATIENCE_SECONDS)
                assert_agrees(g, flags, oracle)
        except BaseException as error:
            os.write(writer, f"{type(error).__name__}: {error}".encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        message = pipe.read()
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return f"{signal.Signals(-code).name}: the process died" if code < 0 else message or None
