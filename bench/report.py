"""Markdown tables that print row by row, and the machine that they were measured on."""

import json
import math
import os
import platform
import re
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

MISSING = "-"
NAME_WIDTH = 18
NOTE_WIDTH = 200


class Table:
    """A name on the left, figures under their headings, and notes last."""

    def __init__(self, name: str, *figures: str) -> None:
        self._widths = [len(heading) for heading in figures]
        self.row(name, figures, "notes")
        self.row("-" * NAME_WIDTH, [":".rjust(width, "-") for width in self._widths], "-----")

    def row(self, name: str, figures: Sequence[str], notes: str = "") -> None:
        cells = [cell.rjust(width) for cell, width in zip(figures, self._widths, strict=True)]
        print("|", " | ".join([name.ljust(NAME_WIDTH), *cells, notes]), "|", flush=True)


def note(text: str) -> str:
    """An error message, fit for one cell. A long one loses its middle: the cause may come last."""
    line = " ".join(text.split())
    if len(line) > NOTE_WIDTH:
        line = f"{line[: NOTE_WIDTH // 2]} ... {line[-NOTE_WIDTH // 2 :]}"
    return line.replace("|", "\\|")


def milliseconds(seconds: float | None) -> str:
    """At least three significant digits, and never an exponent."""
    if not seconds:
        return MISSING
    value = seconds * 1e3
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}"


def megabytes(size: int) -> str:
    return f"{size / 1e6:.0f}"


def ratio(value: float | None) -> str:
    return MISSING if value is None else f"{value:.2f}x"


def percent(share: float | None) -> str:
    return MISSING if share is None else f"{share:.0%}"


def write_json(path: Path, results: Sequence[object]) -> None:
    path.write_text(json.dumps({"machine": machine(), "results": results}, indent=2) + "\n")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0))


def machine() -> str:
    cpu_info = Path("/proc/cpuinfo").read_text()
    name = re.search(r"^model name\s*: (.*)", cpu_info, re.MULTILINE)
    notable = ("avx2", "avx512f", "avx512_vnni", "avx512_bf16", "asimd", "asimddp")
    features = " ".join(feature for feature in notable if feature in cpu_info.split())
    versions = ", ".join(map(_version, ("onnxjit", "onnxruntime", "openvino")))
    cpu = name[1] if name else platform.machine()
    return f"{cpu} ({features}), {usable_cores()} cores; {versions}"


def _version(package: str) -> str:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return f"{package} (version unknown)"
