"""Compiles models, with the interface of IBM zDLC and onnx-mlir. It needs onnxjit installed."""

from __future__ import annotations

import enum
import os
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

import onnxjit
from onnxjit import zdlc


class OnnxMlirTarget(enum.IntEnum):
    """What to make of a model."""

    emit_onnx_basic = 0
    emit_onnxir = 1
    emit_mlir = 2
    emit_llvmir = 3
    emit_obj = 4
    emit_lib = 5
    emit_jni = 6


emit_onnx_basic, emit_onnxir, emit_mlir, emit_llvmir, emit_obj, emit_lib, emit_jni = OnnxMlirTarget

_PRODUCTS = ("ONNXBasic", "ONNXIR", "MLIR", "LLVMIR", "Obj", "Lib", "JNI")


class OMCompileSession:
    """A model's file, or the first `buffer_size` bytes of a buffer, ready to be compiled."""

    def __init__(
        self,
        file_name: str | os.PathLike[str] | bytes | None = None,
        buffer_size: int | None = None,
        *,
        input_buffer: bytes | None = None,
    ) -> None:
        model = input_buffer if file_name is None else file_name
        self._model: str | bytes
        if isinstance(model, (str, os.PathLike)) and buffer_size is None:
            self._model = os.fspath(model)
        elif model is None or isinstance(model, (str, os.PathLike)):
            raise TypeError("expected a file's name, or else a buffer and its size")
        else:
            self._model = memoryview(model).tobytes()[:buffer_size]
        self._output = self._error = ""

    def compile(self, flags: str) -> int:
        """Takes the flags of zdlc, and returns 0 for success."""
        try:
            return self._compile(shlex.split(flags))
        except ValueError as error:
            return self._fail(error)

    def compile_from_array(self, output_base_name: str, target: OnnxMlirTarget) -> int:
        """Returns 0 for success."""
        return self._compile([f"--Emit{_PRODUCTS[target]}", "-o", os.fspath(output_base_name)])

    def get_compiled_file_name(self) -> str:
        return self._output

    def get_error_message(self) -> str:
        return self._error

    def _compile(self, flags: Sequence[str]) -> int:
        try:
            with tempfile.TemporaryDirectory() as folder:
                arguments = [*self._defaults(), *flags, "--", self._as_file(folder)]
                self._output, self._error = str(zdlc.compile_model(zdlc.parse(arguments))), ""
        except (onnxjit.Error, OSError) as error:
            return self._fail(error)
        return 0

    def _defaults(self) -> list[str]:
        return [] if isinstance(self._model, str) else ["-o", "model", "--base-dir", "."]

    def _as_file(self, folder: str) -> str:
        if isinstance(self._model, str):
            return self._model
        path = Path(folder, "buffer")
        path.write_bytes(self._model)
        return str(path)

    def _fail(self, error: Exception) -> int:
        self._output, self._error = "", str(error)
        return 1


PyOMCompileSession = OMCompileSession
