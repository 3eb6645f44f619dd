"""Measures how long a model takes to load and to run."""

import argparse
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnxjit

from .. import inputs, model, report
from ..argument_types import positive_integer, positive_number

EXAMPLES = (
    "onnxjit bench model.onnx --threads 1",
    "onnxjit bench model.onnx inputs.npz --runs 100 --json",
)

_PERCENTILES = {"min": 0, "median": 50, "p90": 90, "p99": 99, "max": 100}


class _Result(NamedTuple):
    backend: str
    threads: int
    load_seconds: float
    first_run_seconds: float
    runs: int
    seconds: dict[str, float]
    stats: onnxjit.Stats


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model.add_arguments(parser)
    inputs.add_arguments(parser)
    length = parser.add_mutually_exclusive_group()
    length.add_argument(
        "--seconds", type=positive_number, default=2.0, help="how long to measure (default: 2)"
    )
    length.add_argument("--runs", type=positive_integer, metavar="N", help="or else how many runs")
    report.add_json_argument(parser)


def execute(arguments: argparse.Namespace) -> None:
    result = _measure(arguments)
    print(report.as_json(result) if arguments.json else _as_text(result))


def _measure(arguments: argparse.Namespace) -> _Result:
    start = time.perf_counter()
    with model.load(arguments) as session:
        load = time.perf_counter() - start
        feed = inputs.load(arguments, session)
        first = _seconds(session.run, feed)
        end = time.perf_counter() + arguments.seconds
        times = [_seconds(session.run, feed)]
        while len(times) < arguments.runs if arguments.runs else time.perf_counter() < end:
            times.append(_seconds(session.run, feed))
        spread = {name: float(np.percentile(times, rank)) for name, rank in _PERCENTILES.items()}
        return _Result(
            session.backend, session.threads, load, first, len(times), spread, session.stats
        )


def _seconds(run: Callable[[inputs.Feed], object], feed: inputs.Feed) -> float:
    start = time.perf_counter()
    run(feed)
    return time.perf_counter() - start


def _as_text(result: _Result) -> str:
    def listed(times: dict[str, float]) -> str:
        return ", ".join(f"{name} {report.duration(seconds)}" for name, seconds in times.items())

    stats = result.stats
    rows = [
        ("Back end", f"{result.backend}, threads: {result.threads}"),
        ("Load", f"{report.duration(result.load_seconds)} ({listed(stats.load_seconds)})"),
        ("Kernels", "from the cache" if stats.cache_hit else f"{stats.kernels_compiled} compiled"),
        ("Weights", report.size(stats.weight_bytes)),
        ("Workspace", report.size(stats.workspace_bytes)),
        ("First run", report.duration(result.first_run_seconds)),
        (f"{result.runs} runs", listed(result.seconds)),
    ]
    if stats.flops:
        rows.append(("Arithmetic", report.flop_rate(stats.flops / result.seconds["median"])))
    return report.table(rows, "<<")
