"""Compares onnxjit with ONNX Runtime on the calls that real applications make to their models."""

import argparse
from dataclasses import asdict
from statistics import geometric_mean

from bench import report
from bench.applications.measure import Measurement, measure, recorded
from bench.applications.table import TABLE
from bench.arguments import count, parser_for
from bench.engines import ORT, OURS
from bench.worker import EngineError

HEADINGS = (
    "onnxjit ms",
    "ORT ms",
    "speed-up",
    "first answer: cold ms",
    "warm ms",
    "ORT ms",
    "compiles after load",
)


def parse_arguments() -> argparse.Namespace:
    parser = parser_for("bench.applications", __doc__, [*TABLE])
    parser.add_argument(
        "--threads",
        type=count,
        default=report.usable_cores(),
        metavar="N",
        help="where the application does not choose (default: all cores)",
    )
    parser.add_argument("--rounds", type=count, default=3, metavar="N", help="(default: 3)")
    arguments = parser.parse_args()
    if "all" in arguments.cases:
        arguments.cases = [*TABLE]
    if unknown := [name for name in arguments.cases if name not in TABLE]:
        parser.error(f"no application is named {unknown[0]!r}; there are: {' '.join(TABLE)}")
    return arguments


def figures(result: Measurement) -> list[str]:
    firsts = (result.first_answer_cold, result.first_answer_warm, result.first_answer_of_ort)
    return [
        *(report.milliseconds(result.seconds[engine]) for engine in (OURS, ORT)),
        report.ratio(result.speed_up_over_ort),
        *map(report.milliseconds, firsts),
        str(result.compiles_after_load),
    ]


def main() -> None:
    arguments = parse_arguments()
    for name in arguments.cases:
        recorded(name)  # so that no application talks in the middle of the table

    print(f"{report.machine()}; threads: {arguments.threads}", end="\n\n")
    table = report.Table("application", *HEADINGS)
    results = []
    for name in arguments.cases:
        try:
            results.append(measure(name, arguments.threads, arguments.rounds))
        except EngineError as error:
            table.row(name, [report.MISSING] * len(HEADINGS), report.note(str(error)))
        else:
            table.row(name, figures(results[-1]))
    if arguments.json:
        report.write_json(arguments.json, [*map(asdict, results)])
    if failures := len(arguments.cases) - len(results):
        raise SystemExit(f"{failures} of the applications failed.")
    mean = geometric_mean(result.speed_up_over_ort for result in results)
    print(f"\nGeometric mean of the speed-ups: {report.ratio(mean)}")


if __name__ == "__main__":
    main()
