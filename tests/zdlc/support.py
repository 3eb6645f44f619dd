"""Compiling models as a user of zDLC would."""

from pathlib import Path

import onnx
import onnxjit
from onnxjit.cli import zdlc

from tests.operators.support import text_model

CLIENTS = Path(__file__).parent / "clients"
RUNTIME = Path(onnxjit.get_prefix())

NEGATE = "g (float[n, 3] x) => (float[n, 3] y) { [flip] y = Neg(x) }"
SQUARE = "g (float[n, 3] x) => (float[n, 3] y) { y = Mul(x, x) }"


def save(model: str | onnx.ModelProto, path: Path) -> Path:
    """`model` may be a graph in ONNX's text syntax."""
    onnx.save(text_model(model) if isinstance(model, str) else model, path)
    return path


def build(model: str | onnx.ModelProto, folder: Path, *flags: str, name: str = "model") -> Path:
    """Compiles a model in `folder`, and returns the path that its library has."""
    assert zdlc.main([*flags, str(save(model, folder / f"{name}.onnx"))]) == 0
    return folder / f"{name}.so"
