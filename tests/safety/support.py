"""What tests of a whole process share."""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from bench.memory import allocated
from tests.bindings.programs import ROOT, output_of
from tests.operators.support import text_model


def run_alone(function: Callable[..., None], *arguments: Any) -> str:
    """Calls a module's function in a new process, which must end well, and gives what it prints."""
    module = ".".join(Path(function.__code__.co_filename).relative_to(ROOT).with_suffix("").parts)
    script = f"import {module} as module; module.{function.__name__}(*{arguments!r})"
    return output_of(sys.executable, "-c", script, cwd=ROOT)


def on_small_stack(function: Callable[[], Any]) -> Any:
    previous = threading.stack_size(512 * 1024)
    try:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(function).result()
    finally:
        threading.stack_size(previous)


def square() -> onnx.ModelProto:
    """Needs a workspace of 4 n² bytes, and from n = 100 or so shares its work among threads."""
    return text_model("""g (float[n, 8] x) => (y) {
        turned = Transpose(x)  pairs = MatMul(x, turned)
        again = Transpose(pairs)  left = MatMul(turned, again)  right = MatMul(pairs, x)
        y = MatMul(left, right)
    }""")


def square_case(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """An input of `square`, and its output, which is exact in any order of summing."""
    x = np.zeros((rows, 8), np.float32)
    x[np.arange(rows), np.arange(rows) % 8] = np.arange(rows) < 400
    return x, np.diag(x.sum(axis=0) ** 3)


def pool_threads() -> list[Path]:
    workers = []
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # Another thread may be ending.
            if (task / "comm").read_text() == "onnxjit-worker\n":
                workers.append(task)
    return workers


class Holdings(NamedTuple):
    """What a process holds."""

    memory: int
    mappings: int
    code_mappings: int
    threads: int
    descriptors: int

    @classmethod
    def now(cls, pid: int | None = None) -> "Holdings":
        pid = pid or os.getpid()
        maps = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
        code = sum("x" in fields[1] and len(fields) == 5 for fields in maps)
        threads, descriptors = (len(os.listdir(f"/proc/{pid}/{name}")) for name in ("task", "fd"))
        return cls(allocated(pid), len(maps), code, threads, descriptors)
