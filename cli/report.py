"""How commands print: tables and units for people, JSON for programs."""

import argparse
import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np


def add_json_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def as_json(value: object, indent: int | None = 2) -> str:
    """Strict JSON: NaN and the infinities are strings, and a complex number is a pair."""
    return json.dumps(_plain(value), indent=indent, allow_nan=False)


def _plain(value: Any) -> object:
    if isinstance(value, np.ndarray):
        return {"dtype": _plain(value.dtype), "shape": value.shape, "data": _plain(value.tolist())}
    if isinstance(value, np.dtype):
        return "string" if value.kind == "O" else value.name
    if hasattr(value, "_asdict"):
        return _plain(value._asdict())
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, complex):
        return _plain([value.real, value.imag])
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value


def table(rows: Iterable[Sequence[object]], alignments: str, indent: str = "") -> str:
    """Columns that are aligned as `alignments` says, with a "<" or ">" for each."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    formats = [f"{alignment}{width}" for alignment, width in zip(alignments, widths, strict=False)]
    return "\n".join((indent + "  ".join(map(format, row, formats))).rstrip() for row in cells)


def printable(text: str) -> str:
    """A model's names may hold anything, and must not drive the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def duration(seconds: float) -> str:
    return _scaled(seconds, {"s": 1, "ms": 1e-3, "us": 1e-6})


def size(count: float) -> str:
    return _scaled(count, {"GB": 1e9, "MB": 1e6, "kB": 1e3, "B": 1})


def flop_rate(flops_per_second: float) -> str:
    return _scaled(flops_per_second, {"GFLOP/s": 1e9})


def _scaled(value: float, units: dict[str, float]) -> str:
    """About three digits, in the largest of `units` that `value` reaches, or else in the last."""
    unit = next((unit for unit, scale in units.items() if value >= scale), list(units)[-1])
    scaled = value / units[unit]
    return f"{scaled:.0f} {unit}" if scaled >= 100 else f"{scaled:.3g} {unit}"
