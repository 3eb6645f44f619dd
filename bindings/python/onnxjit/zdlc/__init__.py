"""Compiling a model ahead of time, as the commands of IBM zDLC and onnx-mlir ask for it.

>>> onnxjit.zdlc.compile_model(onnxjit.zdlc.parse(["-O3", "model.onnx"]))
PosixPath('model.so')
"""

from ._products import compile_model, output_path
from ._request import Request, UsageError, help_text, parse

__all__ = ["Request", "UsageError", "compile_model", "help_text", "output_path", "parse"]
