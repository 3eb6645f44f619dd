"""The cost of one call on a model that does next to nothing, and of the import."""

import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxjit
import onnxruntime

from bench.calls import programs

MODEL = """
<ir_version: 10, opset_import: ["": 21]>
one_node (float[1, 4] x) => (float[1, 4] y) { y = Relu(x) }
"""
ROUNDS = 200
CALLS_PER_ROUND = 2000
IMPORT = (
    "import time, numpy; t = time.perf_counter(); import onnxjit; print(time.perf_counter() - t)"
)


def measure(folder: Path) -> Iterator[tuple[str, str]]:
    model = folder / "one_node.onnx"
    onnx.save(onnx.parser.parse_model(MODEL), model)
    x = np.ones((1, 4), np.float32)
    feed = {"x": x}
    ours, peer = onnxjit.ExecutionSession(model), onnxruntime.InferenceSession(model)

    yield "call from C", microseconds(rounds_of(*programs.c("calls.c", folder), model))
    yield "call from Java", microseconds(rounds_of(*programs.java("Calls.java", folder), model))
    yield "call from Python", microseconds(rounds_in_python(lambda: ours.run(x)))
    yield "the same, by name", microseconds(rounds_in_python(lambda: ours.run(feed)))
    yield "the same, on ORT", microseconds(rounds_in_python(lambda: peer.run(None, feed)))

    imports = [rounds_of(sys.executable, "-c", IMPORT)[0] for _ in range(9)]
    yield "import onnxjit", f"{statistics.median(imports) * 1e3:.1f} ms"


def rounds_of(*command: str | Path) -> list[float]:
    return [float(line) for line in subprocess.check_output(command).split()]


def rounds_in_python(call: Callable[[], object]) -> list[float]:
    totals = timeit.repeat(call, number=CALLS_PER_ROUND, repeat=ROUNDS)
    return [total / CALLS_PER_ROUND for total in totals]


def microseconds(rounds: list[float]) -> str:
    return f"{statistics.median(rounds) * 1e6:.2f} us"
