"""Measures the time and the memory that loading takes for each node, without the cache."""

import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import onnxjit

from bench import report
from bench.arguments import counts, parser_for
from bench.graphs.families import FAMILIES, feed_for, make
from bench.memory import peak_resident


def load_and_run(warm_up: Path, model: Path) -> tuple[float, int]:
    """The seconds to the first answer, and the most bytes that it took."""
    onnxjit.ExecutionSession(warm_up, cache=False)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
    before, start = peak_resident(os.getpid()), time.perf_counter()
    session = onnxjit.ExecutionSession(model, cache=False)
    seconds = time.perf_counter() - start
    feed = feed_for([port.name for port in session.inputs])
    start = time.perf_counter()
    session.run(feed)
    return seconds + time.perf_counter() - start, peak_resident(os.getpid()) - before


def measure(family: str, nodes: int, folder: Path) -> list[str]:
    paths = folder / "small.onnx", folder / "large.onnx"
    for path, size in zip(paths, (4, nodes), strict=True):
        path.write_bytes(make(family, size).SerializeToString())
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        seconds, peak = process.submit(load_and_run, *paths).result()
    return [f"{seconds / nodes * 1e6:.0f}", f"{peak / nodes / 1e3:.1f}"]


def main() -> None:
    parser = parser_for("bench.graphs", __doc__, list(FAMILIES))
    parser.add_argument("--nodes", type=counts, default=[5_000, 50_000], metavar="N,N")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - {*FAMILIES, "all"}:
        parser.error(f"no family is named {', '.join(unknown)}")

    print(report.machine(), end="\n\n")
    headings = [f"{unit}/node at {nodes}" for nodes in arguments.nodes for unit in ("µs", "kB")]
    table, results = report.Table("graph", *headings), []
    with tempfile.TemporaryDirectory(prefix="onnxjit-bench-") as folder:
        for family in FAMILIES if "all" in arguments.cases else arguments.cases:
            row = [cell for n in arguments.nodes for cell in measure(family, n, Path(folder))]
            table.row(family, row)
            results.append({"graph": family, **dict(zip(headings, row, strict=True))})
    if arguments.json:
        report.write_json(arguments.json, results)


if __name__ == "__main__":
    main()
