"""Compares the latency of onnxjit, ONNX Runtime and OpenVINO on the same files and inputs."""

import argparse
from dataclasses import asdict

from bench import report
from bench.arguments import count, counts, parser_for
from bench.engines import ENGINES, ORT, OURS
from bench.latency import Comparison, compare
from bench.zoo.cases import with_models

DEFAULT_CASES = ["resnet50", "mobilenetv2", "bert_base", "vit_b32", "minilm_16", "minilm_8x64"]
HEADINGS = (
    *("threads", "onnxjit ms", "ORT ms", "OpenVINO ms"),
    *("vs ORT", "vs faster", "of peak", "error"),
)


def parse_arguments() -> argparse.Namespace:
    parser = parser_for("bench", __doc__, DEFAULT_CASES)
    parser.add_argument(
        "--threads",
        type=counts,
        default=sorted({1, report.usable_cores()}),
        metavar="N,N",
        help="thread counts to measure (default: one, and all cores)",
    )
    parser.add_argument("--rounds", type=count, default=5, metavar="N", help="(default: 5)")
    return parser.parse_args()


def add_row(table: report.Table, result: Comparison) -> None:
    figures = [
        str(result.threads),
        *(report.milliseconds(result.seconds(engine)) for engine in ENGINES),
        report.ratio(result.speed_up(ORT)),
        report.ratio(result.speed_up(result.faster_peer())),
        report.percent(result.share_of_peak()),
        "-" if (error := result.errors.get(OURS)) is None else f"{error:.0e}",
    ]
    notes = (report.note(f"{engine}: {fault}") for engine, fault in result.faults.items())
    table.row(result.case, figures, "; ".join(notes))


def as_json(result: Comparison) -> dict[str, object]:
    return asdict(result) | {
        "seconds": {engine: result.seconds(engine) for engine in ENGINES},
        "speed_up_over_ort": result.speed_up(ORT),
        "speed_up_over_faster_peer": result.speed_up(result.faster_peer()),
        "share_of_peak": result.share_of_peak(),
    }


def main() -> None:
    arguments = parse_arguments()
    cases = with_models(arguments.cases)

    print(report.machine(), end="\n\n")
    table = report.Table("case", *HEADINGS)
    results = []
    for case in cases:
        for threads in arguments.threads:
            results.append(compare(case, threads, arguments.rounds))
            add_row(table, results[-1])
    if arguments.json:
        report.write_json(arguments.json, [as_json(result) for result in results])
    if failed := sorted({result.case for result in results if OURS in result.faults}):
        raise SystemExit(f"onnxjit failed on {', '.join(failed)}.")


if __name__ == "__main__":
    main()
