"""Two Python threads against two processes, each with a single-threaded ResNet-50."""

import multiprocessing
import statistics
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import onnxjit

from bench.zoo.cases import CASES

CALLERS = 2
ROUNDS = 5
RUNS = 20


def measure(_folder: Path) -> Iterator[tuple[str, str]]:
    kinds = (threading.Thread, multiprocessing.get_context("spawn").Process)
    rounds = [[runs_per_second(kind) for kind in kinds] for _ in range(ROUNDS)]
    yield "2 threads", f"{statistics.median(threads for threads, _ in rounds):.1f} runs/s"
    yield "2 processes", f"{statistics.median(processes for _, processes in rounds):.1f} runs/s"


def runs_per_second(kind: type) -> float:
    barrier = multiprocessing.get_context("spawn").Barrier(CALLERS + 1, timeout=120)
    callers = [kind(target=call, args=(barrier,)) for _ in range(CALLERS)]
    for caller in callers:
        caller.start()
    barrier.wait()
    start = time.perf_counter()
    barrier.wait()
    seconds = time.perf_counter() - start
    for caller in callers:
        caller.join()
    return CALLERS * RUNS / seconds


def call(barrier: threading.Barrier) -> None:
    case = CASES["resnet50"]
    feed = case.inputs()
    with onnxjit.ExecutionSession(case.model_file(), threads=1) as session:
        session.run(feed)
        barrier.wait()
        for _ in range(RUNS):
            session.run(feed)
        barrier.wait()
