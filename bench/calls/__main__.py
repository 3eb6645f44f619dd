"""Measures what it costs to reach onnxjit from C, Java and Python."""

import argparse
import tempfile
from pathlib import Path

from bench import report
from bench.calls import jvm, overhead, threads

PARTS = {"overhead": overhead, "threads": threads, "jvm": jvm}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.calls", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="(default: all)")
    names = parser.parse_args().only or PARTS

    print(report.machine(), end="\n\n")
    table = report.Table("what", "median".rjust(12))
    with tempfile.TemporaryDirectory(prefix="onnxjit-bench-") as folder:
        for name in names:
            for what, figure in PARTS[name].measure(Path(folder)):
                table.row(what, [figure])


if __name__ == "__main__":
    main()
