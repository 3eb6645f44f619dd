"""The time from starting a JVM to ViT-B/32's first answer."""

import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.calls import programs
from bench.zoo.cases import CASES

ROUNDS = 3


def measure(folder: Path) -> Iterator[tuple[str, str]]:
    command = [*programs.java("FirstAnswer.java", folder), CASES["vit_b32"].model_file()]
    homes = [folder / f"cache-{number}" for number in range(ROUNDS)]
    for name in ("JVM, nothing cached", "JVM, cached"):
        yield name, f"{statistics.median(first_answer(command, home) for home in homes):.2f} s"


def first_answer(command: list[str | Path], home: Path) -> float:
    """`home` takes both the compiled model and the unpacked library."""
    caches = {"XDG_CACHE_HOME": str(home), "ONNXJIT_CACHE_DIR": str(home / "models")}
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | caches) as jvm:
        answer = jvm.stdout.readline()
        seconds = time.perf_counter() - start
    if not answer:
        raise SystemExit("The JVM gave no answer.")
    return seconds
