"""Measures what it costs an engine to start on one case, always in a fresh process."""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench import memory
from bench.engines import OURS, Setup
from bench.worker import EngineError, Worker
from bench.zoo.cases import Case
from bench.zoo.inputs import Feed
from bench.zoo.reference import Reference

SHARING_PROCESSES = 4
STEADY_SECONDS = 0.2


@dataclass(frozen=True)
class Startup:
    """Seconds and bytes. Cold is with the disk cache off, and warm with it filled."""

    cold_load: float
    cold_peak_resident: int
    cold_peak_allocated: int
    warm_load: float
    warm_first_answer: float  # load and first run together
    first_run_over_later: float
    workspace: int  # what a warm process's runs add to its memory
    shared_proportional: int  # of SHARING_PROCESSES warm processes together


class WarmStart(NamedTuple):
    load: float
    first_run: float
    later_run: float


def measure(engine: str, case: Case, threads: int, repeats: int) -> Startup:
    """Raises `EngineError` if the engine fails, or if onnxjit's warm answer is wrong."""
    cold = Setup(case.model_file(), threads, mode=case.mode)
    feed = case.inputs()
    # This comes first because it also brings the files into the page cache.
    peak_resident, peak_allocated = _peak_memory(engine, cold)
    cold_loads = [_load(engine, cold) for _ in range(repeats)]
    with tempfile.TemporaryDirectory(prefix="onnxjit-bench-") as cache_dir:
        warm = replace(cold, cache_dir=Path(cache_dir))
        _load(engine, warm)
        if engine == OURS:
            _check_answer(case, warm)
        starts = [_warm_start(engine, warm, feed) for _ in range(repeats)]
        return Startup(
            cold_load=median(cold_loads),
            cold_peak_resident=peak_resident,
            cold_peak_allocated=peak_allocated,
            warm_load=median(start.load for start in starts),
            warm_first_answer=median(start.load + start.first_run for start in starts),
            first_run_over_later=median(start.first_run / start.later_run for start in starts),
            workspace=_workspace(engine, warm, feed),
            shared_proportional=_shared_memory(engine, warm, feed),
        )


def _peak_memory(engine: str, setup: Setup) -> tuple[int, int]:
    with Worker(engine) as worker:
        allocated = memory.peak_allocated(worker.pid, during=lambda: worker.load(setup))
        return memory.peak_resident(worker.pid), allocated


def _load(engine: str, setup: Setup) -> float:
    with Worker(engine) as worker:
        seconds = worker.load(setup)
        worker.finish()
        return seconds


def _check_answer(case: Case, setup: Setup) -> None:
    feed = case.inputs()
    with Worker(OURS) as worker:
        worker.load(setup)
        outputs, _ = worker.answer(feed)
    if mismatch := case.tolerance.mismatch(outputs, Reference(setup.model).run(feed)):
        raise EngineError(f"wrong answer: {mismatch}")


def _warm_start(engine: str, setup: Setup, feed: Feed) -> WarmStart:
    with Worker(engine) as worker:
        load = worker.load(setup)
        _, first_run = worker.answer(feed)
        return WarmStart(load, first_run, worker.latency(STEADY_SECONDS))


def _workspace(engine: str, setup: Setup, feed: Feed) -> int:
    with Worker(engine) as worker:
        worker.load(setup)
        worker.trim()
        loaded = memory.allocated(worker.pid)
        worker.answer(feed)
        worker.latency(STEADY_SECONDS)
        worker.trim()
        return memory.allocated(worker.pid) - loaded


def _shared_memory(engine: str, setup: Setup, feed: Feed) -> int:
    with ExitStack() as processes:
        workers = [processes.enter_context(Worker(engine)) for _ in range(SHARING_PROCESSES)]
        for worker in workers:
            worker.load(setup)
            worker.answer(feed)  # a mapped weight is resident only once it has been read
        return sum(memory.proportional(worker.pid) for worker in workers)
