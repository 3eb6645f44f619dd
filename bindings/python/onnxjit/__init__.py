"""Compiles ONNX models for this CPU as it loads them.

>>> session = onnxjit.ExecutionSession("model.onnx")
>>> outputs = session.run({"pixels": pixels})
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from . import _native, cache
from ._errors import Cancelled, Error, InvalidInput, InvalidModel, RunError, Unsupported
from ._native import CancelToken
from ._records import Metadata, OptionInfo, Port, Stats, Step
from ._session import ExecutionSession
from ._state import State
from ._tools import dump, get_prefix, measure_peak, option_table, set_log_level

PyExecutionSession = ExecutionSession

__version__ = _native.version()

__all__ = [
    "CancelToken",
    "Cancelled",
    "Error",
    "ExecutionSession",
    "InvalidInput",
    "InvalidModel",
    "Metadata",
    "OptionInfo",
    "Port",
    "PyExecutionSession",
    "RunError",
    "State",
    "Stats",
    "Step",
    "Unsupported",
    "cache",
    "dump",
    "get_prefix",
    "measure_peak",
    "option_table",
    "set_log_level",
]

if TYPE_CHECKING:
    from . import onnx_backend as onnx_backend
    from . import ort as ort
    from . import spark as spark
else:
    _IMPORTED_ON_USE = {"onnx_backend", "ort", "spark"}

    def __getattr__(name: str) -> ModuleType:
        if name in _IMPORTED_ON_USE:
            return importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
