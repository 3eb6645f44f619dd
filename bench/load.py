"""Compares the load time and memory of onnxjit, ONNX Runtime and OpenVINO in fresh processes."""

import argparse
from dataclasses import asdict
from typing import Any

from bench import report
from bench.arguments import count, parser_for
from bench.engines import ENGINES, ORT, OURS
from bench.startup import SHARING_PROCESSES, Startup, measure
from bench.worker import EngineError
from bench.zoo.cases import with_models

DEFAULT_CASES = ["resnet50", "bert_base", "vit_b32", "decoder_step"]
HEADINGS = (
    "engine".rjust(max(map(len, ENGINES))),
    "cold ms",
    "peak RSS MB",
    "less files MB",
    "warm ms",
    "with answer ms",
    "first/later",
    "runs add MB",
    f"PSS of {SHARING_PROCESSES} MB",
)


def parse_arguments() -> argparse.Namespace:
    parser = parser_for("bench.load", __doc__, DEFAULT_CASES)
    parser.add_argument(
        "--threads",
        type=count,
        default=report.usable_cores(),
        metavar="N",
        help="(default: all cores)",
    )
    parser.add_argument(
        "--rounds", type=count, default=3, metavar="N", help="loads behind each time (default: 3)"
    )
    return parser.parse_args()


def figures(startup: Startup) -> list[str]:
    return [
        report.milliseconds(startup.cold_load),
        report.megabytes(startup.cold_peak_resident),
        report.megabytes(startup.cold_peak_allocated),
        report.milliseconds(startup.warm_load),
        report.milliseconds(startup.warm_first_answer),
        report.ratio(startup.first_run_over_later),
        report.megabytes(startup.workspace),
        report.megabytes(startup.shared_proportional),
    ]


def print_shares(results: list[dict[str, Any]]) -> None:
    cold = {(each["case"], each["engine"]): each.get("cold_load") for each in results}
    print()
    table = report.Table("case", f"cold load over {ORT}'s")
    for case in dict.fromkeys(case for case, _ in cold):
        ours, theirs = cold[case, OURS], cold[case, ORT]
        table.row(case, [report.ratio(ours / theirs) if ours and theirs else report.MISSING])


def main() -> None:
    arguments = parse_arguments()
    cases = with_models(arguments.cases)

    print(report.machine(), end="\n\n")
    table = report.Table("case", *HEADINGS)
    results: list[dict[str, Any]] = []
    for case in cases:
        for engine in ENGINES:
            result = {"case": case.name, "engine": engine, "threads": arguments.threads}
            try:
                startup = measure(engine, case, arguments.threads, arguments.rounds)
            except EngineError as error:
                blanks = [report.MISSING] * (len(HEADINGS) - 1)
                table.row(case.name, [engine, *blanks], report.note(str(error)))
                results.append(result | {"fault": str(error)})
            else:
                table.row(case.name, [engine, *figures(startup)])
                results.append(result | asdict(startup))
    print_shares(results)
    if arguments.json:
        report.write_json(arguments.json, results)


if __name__ == "__main__":
    main()
