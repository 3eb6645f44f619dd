"""Times each step's plans on this machine, and stores the fastest for later sessions."""

import argparse
import time

import onnxjit

from .. import inputs, model, report
from ..argument_types import positive_number
from ..progress import Progress

EXAMPLES = (
    "onnxjit tune model.onnx inputs.npz",
    "onnxjit tune model.onnx --precision int16 --threads 4 --seconds 300",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model.add_arguments(parser)
    inputs.add_arguments(parser)
    parser.add_argument(
        "--seconds", type=positive_number, default=60.0, help="how long it may take (default: 60)"
    )
    report.add_json_argument(parser)


def execute(arguments: argparse.Namespace) -> None:
    start = time.monotonic()
    with model.load(arguments) as session:
        feed = inputs.load(arguments, session)
    seconds = max(arguments.seconds - (time.monotonic() - start), arguments.seconds / 100)
    reports: list[onnxjit.Tuning] = []
    line = Progress("tuning")

    def note(so_far: onnxjit.Tuning) -> None:
        reports.append(so_far)
        now = report.duration(so_far.seconds_after)
        line.title = f"tuning: tried {so_far.tried} of {so_far.candidates} plans, a run takes {now}"

    def show(result: onnxjit.Tuning) -> None:
        print(report.as_json(result) if arguments.json else _as_text(result), flush=True)

    try:
        with line:
            options = model.options(arguments)
            result = onnxjit.tune(arguments.model, feed, seconds=seconds, progress=note, **options)
    except KeyboardInterrupt:
        if reports:
            show(reports[-1])
        raise
    show(result)


def _as_text(result: onnxjit.Tuning) -> str:
    gain = result.seconds_before / result.seconds_after
    rows = [
        ("Plans tried", f"{result.tried} of {result.candidates}"),
        ("Choices changed", str(result.changed)),
        ("Before", report.duration(result.seconds_before)),
        ("After", f"{report.duration(result.seconds_after)}, {gain:.2f} times as fast"),
    ]
    if result.rejected:
        rows.insert(1, ("Dropped for other results", str(result.rejected)))
    return report.table(rows, "<<")
