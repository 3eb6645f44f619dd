"""Measures how late a run or a load stops after its deadline: the worst of several deadlines."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import onnxjit

from bench import report
from bench.arguments import parser_for
from bench.deadlines.work import LONG_RUNS, ones, slow_to_compile
from bench.zoo.cases import CASES

DEADLINES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7)


def lateness(work: Callable[..., object]) -> float:
    worst = 0.0
    for timeout in DEADLINES:
        start = time.perf_counter()
        with suppress(onnxjit.Cancelled):
            work(timeout=timeout)
        worst = max(worst, time.perf_counter() - start - timeout)
    return worst


def first_load(model: bytes | Path, timeout: float) -> None:
    onnxjit.ExecutionSession(model, cache=False, timeout=timeout)


def work_of(name: str) -> Callable[..., object]:
    """A long run, "load", "variant", or the load of one of the suite's cases."""
    if name in LONG_RUNS:
        session = onnxjit.ExecutionSession(LONG_RUNS[name].model())
        return partial(session.run, LONG_RUNS[name].feed(is_long=True))
    if name == "variant":
        return partial(onnxjit.ExecutionSession(slow_to_compile(is_ranked=False)).run, ones(3, 5))
    if name == "load":
        return partial(first_load, slow_to_compile(is_ranked=True).SerializeToString())
    return partial(first_load, CASES[name].model_file())


def main() -> None:
    arguments = parser_for("bench.deadlines", __doc__, [*LONG_RUNS, "load", "variant"]).parse_args()
    print(report.machine(), end="\n\n")
    table = report.Table("work", "late ms")
    results = {}
    for name in arguments.cases:
        results[name] = lateness(work_of(name))
        table.row(name, [report.milliseconds(results[name])])
    if arguments.json:
        report.write_json(arguments.json, [{"case": k, "seconds": v} for k, v in results.items()])


if __name__ == "__main__":
    main()
