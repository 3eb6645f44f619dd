"""Runs every operator beside ONNX Runtime on one thread, and lists the slowest.

A case is picked by its group or by a regular expression for its name.
"""

import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from statistics import geometric_mean

from bench import report
from bench.arguments import count, parser_for
from bench.engines import OURS
from bench.operators.cases import select
from bench.operators.measure import Result, measure

# Below this share of ONNX Runtime's speed, a case counts as a cliff.
CLIFF = 0.8


def print_slowest(results: list[Result], shown: int) -> None:
    table = report.Table("case", "onnxjit ms", "ORT ms", "vs ORT")
    for result in sorted(results, key=lambda result: result.speed_up or 0)[:shown]:
        times = map(report.milliseconds, (result.seconds, result.peer_seconds))
        table.row(result.case, [*times, report.ratio(result.speed_up)], report.note(result.fault))
    if ratios := [result.speed_up for result in results if result.speed_up]:
        cliffs = sum(ratio < CLIFF for ratio in ratios)
        mean = geometric_mean(ratios)
        print(f"\n{len(ratios)} cases: geometric mean {mean:.2f}x, {cliffs} below {CLIFF}x")


def main() -> None:
    parser = parser_for("bench.operators", __doc__, ["all"])
    parser.add_argument("--rounds", type=count, default=5, metavar="N", help="(default: 5)")
    parser.add_argument("--top", type=count, default=30, metavar="N", help="(default: 30)")
    arguments = parser.parse_args()
    cases = select(arguments.cases)
    if not cases:
        raise SystemExit(f"No case or group matches {' '.join(arguments.cases)}.")
    print(report.machine(), end="\n\n")
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            if sys.stderr.isatty():
                print(f"{len(results)}/{len(cases)} {case.name}\033[K", end="\r", file=sys.stderr)
            results.append(measure(case, Path(folder), arguments.rounds))
    print_slowest(results, arguments.top)
    if arguments.json:
        report.write_json(arguments.json, [asdict(result) for result in results])
    if failed := [result.case for result in results if result.fault.startswith(OURS)]:
        raise SystemExit(f"onnxjit failed on {'; '.join(failed)}.")


if __name__ == "__main__":
    main()
