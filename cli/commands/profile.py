"""Shows where a run's time goes, step by step, against what this machine can do."""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import onnxjit

from .. import inputs, model, report, scaling
from ..argument_types import positive_integer
from ..roofline import Roofline

EXAMPLES = (
    "onnxjit profile model.onnx --threads 1 --top 20",
    "onnxjit profile model.onnx inputs.npz --trace trace.json",
    "onnxjit profile model.onnx --cores 64",
)

_NODES_WIDTH = 70
_BOTTLENECKS = 10
_TRACED = ("nodes", "result", "flops", "bytes", "plan", "tasks")
_Run = Sequence[onnxjit.Step]


class _Row(NamedTuple):
    """All the calls of one step in a run: more than one within a loop."""

    name: str
    nodes: list[str]
    result: str
    calls: int
    seconds: float
    flops: int
    bytes: int
    share_of_limit: float
    limit: str
    plan: str
    tasks: int
    idle_seconds: float
    """On the cores of `--cores`, its time beyond an even share of its work."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model.add_arguments(parser)
    inputs.add_arguments(parser)
    parser.add_argument(
        "--runs",
        type=positive_integer,
        default=9,
        metavar="N",
        help="show the median of N runs, after one to warm up (default: 9)",
    )
    parser.add_argument(
        "--top", type=positive_integer, metavar="N", help="show the N slowest steps, slowest first"
    )
    parser.add_argument(
        "--trace", type=Path, metavar="FILE", help="write a trace for Perfetto or chrome://tracing"
    )
    parser.add_argument(
        "--cores",
        type=positive_integer,
        metavar="N",
        help="measure on one thread, and show how far the model could scale on N cores",
    )
    report.add_json_argument(parser)


def execute(arguments: argparse.Namespace) -> None:
    if arguments.cores:
        arguments.threads = ["1"]
    with model.load(arguments) as session:
        feed = inputs.load(arguments, session)
        session.run(feed)
        runs = sorted((session.profile(feed) for _ in range(arguments.runs)), key=_seconds)
    run = runs[len(runs) // 2]
    if arguments.trace:
        arguments.trace.write_text(report.as_json(_chrome_trace(run), indent=None) + "\n")

    roofline = Roofline.measure(session.threads)
    rows = shown = _rows(run, roofline, arguments.cores or 1)
    if arguments.top:
        shown = sorted(rows, key=lambda row: -row.seconds)[: arguments.top]
    if arguments.json:
        whole = {"threads": session.threads, "seconds": _seconds(run), "machine": roofline}
        if arguments.cores:
            whole |= {
                "cores": arguments.cores,
                "scaling_limit": scaling.limit(run, arguments.cores),
            }
        print(report.as_json(whole | {"steps": shown}))
    else:
        print(_table(shown, _seconds(run)), _summary(run, roofline, session.threads), sep="\n\n")
        if arguments.cores:
            print("", _scaling(run, rows, arguments.cores), sep="\n")


def _seconds(run: _Run) -> float:
    return sum(step.seconds for step in run)


def _rows(run: _Run, roofline: Roofline, cores: int) -> list[_Row]:
    calls = defaultdict(list)
    for step in run:
        calls[step.name, tuple(step.nodes)].append(step)
    return [_row(steps, roofline, cores) for steps in calls.values()]


def _row(calls: _Run, roofline: Roofline, cores: int) -> _Row:
    last, seconds = calls[-1], _seconds(calls)
    flops, traffic = sum(call.flops for call in calls), sum(call.bytes for call in calls)
    share, limit = roofline.share(flops, traffic, seconds)
    measured = len(calls), seconds, flops, traffic, share, limit
    idle = max(scaling.least_seconds(calls, cores) - seconds / cores, 0)
    return _Row(last.name, last.nodes, last.result, *measured, last.plan, last.tasks, idle)


def _table(rows: list[_Row], total_seconds: float) -> str:
    lines = [
        ("time", "of run", "calls", "reaches", "", "step", "result", "tasks", "plan", "ONNX nodes")
    ]
    lines += [
        (
            report.duration(row.seconds),
            f"{row.seconds / total_seconds:.1%}",
            str(row.calls),
            f"{row.share_of_limit:.0%}" if row.share_of_limit else "",
            f"of {row.limit}" if row.share_of_limit else "",
            row.name,
            row.result,
            str(row.tasks or ""),
            row.plan,
            report.shortened(", ".join(row.nodes), _NODES_WIDTH),
        )
        for row in rows
    ]
    return report.table(lines, ">>>><<<><<")


def _summary(run: _Run, roofline: Roofline, threads: int) -> str:
    whole = f"{report.duration(_seconds(run))} in {len(run)} steps"
    if flops := sum(step.flops for step in run):
        rate = flops / _seconds(run)
        whole += f", {report.flop_rate(rate)}, {rate / roofline.flops_per_second:.0%} of peak"
    machine = (
        f"peak {report.flop_rate(roofline.flops_per_second)}, "
        f"bandwidth {report.size(roofline.bytes_per_second)}/s, threads: {threads}"
    )
    return report.table([("Run", whole), ("Machine", machine)], "<<")


def _scaling(run: _Run, rows: list[_Row], cores: int) -> str:
    least = scaling.least_seconds(run, cores)
    verdict = (
        f"On {cores} cores: at most {scaling.limit(run, cores):.1f} times as fast, "
        f"or {report.duration(least)}."
    )
    worst = sorted(rows, key=lambda row: -row.idle_seconds)[:_BOTTLENECKS]
    lines = [
        (
            report.duration(row.idle_seconds),
            f"{row.idle_seconds / least:.1%}",
            str(row.tasks or 1),
            row.name,
            report.shortened(", ".join(row.nodes), _NODES_WIDTH),
        )
        for row in worst
        if row.idle_seconds > least / 1000
    ]
    if not lines:
        return verdict
    table = report.table([("idle", "of that", "tasks", "step", "ONNX nodes"), *lines], ">>><<")
    return f"{verdict} These steps leave cores idle:\n\n{table}"


def _chrome_trace(run: _Run) -> dict[str, object]:
    events = [
        {
            "name": step.name,
            "ph": "X",
            "ts": step.start_seconds * 1e6,
            "dur": step.seconds * 1e6,
            "pid": 0,
            "tid": 0,
            "args": {key: getattr(step, key) for key in _TRACED},
        }
        for step in run
    ]
    return {"traceEvents": events}
