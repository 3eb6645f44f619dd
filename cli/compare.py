"""Shows how onnxjit and ONNX Runtime differ on a model, in results and in speed."""

import argparse
import functools
import importlib
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import onnxjit

from . import carry_out, inputs, model, report
from .argument_types import positive_number

# The engines take turns, so that a change in the machine's load falls on both.
ROUNDS = 5
# Lets an engine's idle threads stop spinning before the other is timed.
PAUSE_SECONDS = 0.1


class _Times(NamedTuple):
    load_seconds: float
    median_seconds: float


class _Comparison(NamedTuple):
    differences: dict[str, float]
    """By output; see `difference`."""
    threads: int
    onnxjit: _Times
    onnxruntime: _Times
    speedup: float | None
    """None if the results are unlike, since then the engines did not do the same work."""


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m onnxjit.ort compare",
        description=__doc__,
        epilog="example: %(prog)s model.onnx inputs.npz --threads 1",
    )
    model.add_arguments(parser)
    inputs.add_arguments(parser)
    parser.add_argument(
        "--seconds", type=positive_number, default=2.0, help="to time each engine (default: 2)"
    )
    report.add_json_argument(parser)
    parser.set_defaults(execute=_execute)
    return carry_out(parser.parse_intermixed_args(argv))


def difference(actual: Any, expected: Any) -> float:
    """The largest difference, as a share of the largest expected magnitude.

    It is infinite where shapes, keys, strings, NaNs or infinities differ.
    """
    if isinstance(expected, dict):
        if actual.keys() != expected.keys():
            return np.inf
        actual, expected = (np.array([x[key] for key in expected]) for x in (actual, expected))
    if isinstance(expected, list):
        if len(actual) != len(expected):
            return np.inf
        return max(map(difference, actual, expected), default=0.0)
    if np.array_equal(actual, expected):
        return 0.0
    if actual is None or expected is None or actual.shape != expected.shape:
        return np.inf
    if expected.dtype.kind in "OU":
        return np.inf
    actual, expected = actual.astype(np.longdouble), expected.astype(np.longdouble)
    finite = np.isfinite(actual) & np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return np.inf
    error = np.abs(actual[finite] - expected[finite]).max(initial=0)
    return float(error / (np.abs(expected[finite]).max(initial=0) or 1))


def _execute(arguments: argparse.Namespace) -> None:
    comparison = _compare(arguments)
    print(report.as_json(comparison) if arguments.json else _as_text(comparison))
    if unlike := _unlike(comparison.differences):
        raise onnxjit.Error(
            report.printable(
                f"onnxjit and ONNX Runtime differ in {', '.join(map(repr, unlike))}: only one has "
                "a NaN or an infinity there, or the shapes, keys or strings are not the same"
            )
        )


def _unlike(differences: dict[str, float]) -> list[str]:
    return [name for name, share in differences.items() if not np.isfinite(share)]


def _compare(arguments: argparse.Namespace) -> _Comparison:
    session, our_load = _timed(lambda: model.load(arguments))
    feed = inputs.load(arguments, session)
    ours = functools.partial(session.run, feed)
    answers = ours()
    try:
        peer, their_load = _load_peer(arguments.model, session.threads)
        theirs = functools.partial(peer.run, None, feed)
        expected = theirs()
    except Exception as error:  # ONNX Runtime's have no other base in common.
        raise onnxjit.Error(f"cannot compare with ONNX Runtime: {error}") from error

    seconds = arguments.seconds / ROUNDS
    rounds = [[_median_seconds(run, seconds) for run in (ours, theirs)] for _ in range(ROUNDS)]
    our_median, their_median = map(statistics.median, zip(*rounds, strict=True))
    outputs = zip(session.outputs, answers, expected, strict=True)
    differences = {port.name: difference(*pair) for port, *pair in outputs}
    speedup = statistics.median(their / our for our, their in rounds)
    return _Comparison(
        differences=differences,
        threads=session.threads,
        onnxjit=_Times(our_load, our_median),
        onnxruntime=_Times(their_load, their_median),
        speedup=None if _unlike(differences) else speedup,
    )


def _load_peer(path: str, threads: int) -> tuple[Any, float]:
    onnxruntime = importlib.import_module("onnxruntime")
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return _timed(lambda: onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"]))


def _timed(action: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return action(), time.perf_counter() - start


def _median_seconds(run: Callable[[], object], seconds: float) -> float:
    time.sleep(min(PAUSE_SECONDS, seconds))
    end = time.perf_counter() + seconds
    times = [_timed(run)[1]]
    while time.perf_counter() < end:
        times.append(_timed(run)[1])
    return statistics.median(times)


def _as_text(comparison: _Comparison) -> str:
    outputs = [(name, f"{error:.1e}") for name, error in comparison.differences.items()]
    engines = {"onnxjit": comparison.onnxjit, "ONNX Runtime": comparison.onnxruntime}
    times = [(name, *map(report.duration, pair)) for name, pair in engines.items()]
    parts = [report.table([("Output", "Relative difference"), *outputs], "<>")]
    if comparison.speedup is not None:
        parts.append(report.table([("Engine", "Load", "Run"), *times], "<>>"))
        parts.append(f"Speed-up: {comparison.speedup:.2f}x, threads: {comparison.threads}")
    return "\n\n".join(parts)
