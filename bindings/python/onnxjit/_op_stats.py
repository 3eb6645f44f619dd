"""The counts of `--onnx-op-stats`, as onnx-mlir prints them."""

import json
from collections.abc import Mapping

FORMATS = ("TXT", "JSON")

# Tools that read these tables expect the function around the operators to be counted.
_STRUCTURE = {"func.func": 1, "func.return": 1}


def format_op_stats(counts: Mapping[str, int], form: str) -> str:
    """`counts` is by dialect and operator, as in "onnx.Conv". `form` is one of FORMATS."""
    rows = sorted({**_STRUCTURE, **counts}.items())
    if form.upper() == "JSON":
        return json.dumps(dict(rows), indent=2, separators=(",", " : "))
    cells = [(*name.split(".", 1), count) for name, count in rows]
    dialect_width = max(len(str(cell[0])) for cell in cells) + 2
    name_width = max(len(str(cell[1])) for cell in cells)
    title = "Operations encountered:"
    lines = (f"{d:>{dialect_width}}.{name:<{name_width}} , {count}" for d, name, count in cells)
    return "\n".join((title, "-" * len(title), *lines))
