"""Compiles a model and runs it, with the interface of IBM zDLC and onnx-mlir.

It needs onnxjit installed.
"""

from __future__ import annotations

import os
import shlex

import onnxjit
from onnxjit import zdlc
from PyRuntime import OMExecutionSession


class OMCompileExecutionSession(OMExecutionSession):
    """Compiles a model with the flags of zdlc, and loads the library.

    With `reuse_compiled_model`, a library that is there already is loaded, whatever it was made of.
    """

    def __init__(
        self,
        input_model_name: str | os.PathLike[str],
        flags: str,
        use_default_entry_point: bool = True,
        reuse_compiled_model: bool = True,
    ) -> None:
        if not isinstance(flags, str):
            raise TypeError(f"the flags have to be a str, not {type(flags).__name__}")
        try:
            request = zdlc.parse([*shlex.split(flags), "--", os.fspath(input_model_name)])
            self._library = zdlc.output_path(request)
            if not (reuse_compiled_model and self._library.exists()):
                zdlc.compile_model(request)
        except (onnxjit.Error, OSError, ValueError) as error:
            raise RuntimeError(f"Compiler failed with error message '{error}'.\n") from error
        super().__init__(self._library, "", use_default_entry_point)

    def get_compiled_result(self) -> int:
        """Always 0, for success: a failure raises."""
        return 0

    def get_compiled_file_name(self) -> str:
        return str(self._library)

    def get_error_message(self) -> str:
        """Always empty: a failure raises."""
        return ""


PyOMCompileExecutionSession = OMCompileExecutionSession
