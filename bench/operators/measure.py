"""Times one case on one thread. No engine then has idle workers, so they can share a process."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from bench.engines import ENGINES, ORT, OURS, Run, Setup
from bench.operators.terms import Case
from bench.zoo.inputs import Array, Feed
from bench.zoo.reference import Reference

ROUND_SECONDS = 0.003
LEAST_RUNS = 2


@dataclass(frozen=True)
class Result:
    case: str
    seconds: float | None = None
    peer_seconds: float | None = None
    speed_up: float | None = None
    fault: str = ""


def measure(case: Case, folder: Path, rounds: int) -> Result:
    model, feed = case.build()
    path = folder / "case.onnx"
    path.write_bytes(model.SerializeToString())
    runs: dict[str, Run] = {}
    for engine in (ORT, OURS):
        try:
            runs[engine] = ENGINES[engine]().load(Setup(path, threads=1))
            outputs = runs[engine](feed)
        except Exception as error:
            return Result(case.name, fault=f"{engine}: {error}")
    if fault := mismatch(case, path, feed, outputs):
        return Result(case.name, fault=f"{OURS}: wrong answer: {fault}")
    times = [[_latency(runs[engine], feed) for engine in (OURS, ORT)] for _ in range(rounds)]
    ours, theirs = zip(*times, strict=True)
    return Result(case.name, median(ours), median(theirs), median(b / a for a, b in times))


def mismatch(case: Case, model: Path, feed: Feed, outputs: Sequence[Any]) -> str | None:
    """How `outputs` differ from ONNX Runtime's, if they do."""
    if case.tolerance is None:
        return None
    expected = Reference(model).run(feed)
    return case.tolerance.mismatch(list(map(_array, outputs)), list(map(_array, expected)))


def _array(output: Any) -> Array:
    """ZipMap gives a list of dicts."""
    if isinstance(output, list):
        return np.array([list(row.values()) for row in output])
    return np.asarray(output)


def _latency(run: Run, feed: Feed) -> float:
    run(feed)  # Takes the caches back from the other engine.
    times: list[float] = []
    while len(times) < LEAST_RUNS or sum(times) < ROUND_SECONDS:
        start = time.perf_counter()
        run(feed)
        times.append(time.perf_counter() - start)
    return median(times)
