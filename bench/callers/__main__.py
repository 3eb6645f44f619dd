"""Measures the throughput and latency of one MiniLM session under eight callers, beside ONNX
Runtime with its default options, from Python and from Java."""

import argparse
import multiprocessing
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from bench import report
from bench.arguments import count
from bench.calls import programs
from bench.engines import ENGINES, ORT, OURS, Setup
from bench.zoo.cases import CASES

CASE = CASES["minilm_16"]
WARM_UP_SECONDS = 0.7
ORT_FOR_JAVA = "com.microsoft.onnxruntime:onnxruntime:1.29.0"


def from_python(engine: str, callers: int, seconds: float) -> list[float]:
    run = ENGINES[engine]().load(Setup(CASE.model_file(), report.usable_cores()))
    feed = CASE.inputs()
    start = time.perf_counter() + WARM_UP_SECONDS

    def call(_: int) -> list[float]:
        latencies = []
        while True:
            before = time.perf_counter()
            run(feed)
            if (after := time.perf_counter()) > start + seconds:
                return latencies
            if after > start:
                latencies.append(after - before)

    with ThreadPoolExecutor(callers) as pool:
        return [latency for latencies in pool.map(call, range(callers)) for latency in latencies]


def in_new_process(engine: str, callers: int, seconds: float) -> list[float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(from_python, engine, callers, seconds).result()


def from_java(command: list[str | Path], engine: str, callers: int, seconds: float) -> list[float]:
    tokens = CASE.inputs()["input_ids"].ravel()
    arguments = (engine, CASE.model_file(), callers, WARM_UP_SECONDS, seconds, *tokens)
    return list(map(float, subprocess.check_output([*command, *map(str, arguments)]).split()))


def java_command(folder: Path) -> list[str | Path]:
    copy = ("dependency:copy", f"-Dartifact={ORT_FOR_JAVA}", f"-DoutputDirectory={folder}")
    subprocess.run(
        ["mvn", "--batch-mode", "--quiet", *copy], cwd=folder, stdout=sys.stderr, check=True
    )
    return programs.java(Path(__file__).with_name("Callers.java"), folder, *folder.glob("*.jar"))


def compare(
    table: report.Table, language: str, measure: Callable[[str], list[float]], seconds: float
) -> None:
    """Each engine has two turns of `seconds`, in an order that favours neither."""
    latencies: dict[str, list[float]] = {OURS: [], ORT: []}
    for engine in OURS, ORT, ORT, OURS:
        latencies[engine] += measure(engine)
    for engine, times in latencies.items():
        percentiles = map(report.milliseconds, np.percentile(times, [50, 99]))
        table.row(engine, [language, f"{len(times) / (2 * seconds):.0f}", *percentiles])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.callers", description=__doc__)
    parser.add_argument("--callers", type=count, default=8, metavar="N")
    parser.add_argument("--seconds", type=count, default=3, metavar="N", help="of each turn")
    settings = vars(parser.parse_args())

    print(report.machine(), end="\n\n")
    table = report.Table("engine", "language", "runs/s", "p50 ms", "p99 ms")
    compare(table, "Python", partial(in_new_process, **settings), settings["seconds"])
    with tempfile.TemporaryDirectory(prefix="onnxjit-bench-") as folder:
        in_jvm = partial(from_java, java_command(Path(folder)), **settings)
        compare(table, "Java", in_jvm, settings["seconds"])


if __name__ == "__main__":
    main()
