"""Compiles ONNX models for this CPU as it loads them.

>>> session = onnxjit.ExecutionSession("model.onnx")
>>> outputs = session.run({"pixels": pixels})
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from . import _native, cache
from ._backends import (
    backends_len,
    disable,
    enable,
    get_backend,
    get_currently_set_backend_name,
    get_disabled_ops,
    get_tpu_system_metadata,
    is_enabled,
    is_supported_backend,
    list_backends,
    reset_settings,
    set_backend,
    set_disabled_ops,
    set_seed,
    system_metadata,
)
from ._errors import Cancelled, Error, InvalidInput, InvalidModel, Overloaded, RunError, Unsupported
from ._generator import GenerationStats, Generator
from ._logging import set_log_level
from ._native import CancelToken
from ._operators import Operator, TensorType
from ._records import Device, Metadata, OptionInfo, PlacedNode, Port, Stats, Step, SystemMetadata
from ._session import ExecutionSession
from ._state import State
from ._tools import dump, get_prefix, measure_peak, option_table
from ._tuning import Tuning, tune

PyExecutionSession = ExecutionSession

__version__ = _native.version()

__all__ = [
    "CancelToken",
    "Cancelled",
    "Device",
    "Error",
    "ExecutionSession",
    "GenerationStats",
    "Generator",
    "InvalidInput",
    "InvalidModel",
    "Metadata",
    "Operator",
    "OptionInfo",
    "Overloaded",
    "PlacedNode",
    "Port",
    "PyExecutionSession",
    "RunError",
    "State",
    "Stats",
    "Step",
    "SystemMetadata",
    "TensorType",
    "Tuning",
    "Unsupported",
    "backends_len",
    "cache",
    "disable",
    "dump",
    "enable",
    "get_backend",
    "get_currently_set_backend_name",
    "get_disabled_ops",
    "get_prefix",
    "get_tpu_system_metadata",
    "is_enabled",
    "is_supported_backend",
    "list_backends",
    "measure_peak",
    "option_table",
    "reset_settings",
    "set_backend",
    "set_disabled_ops",
    "set_log_level",
    "set_seed",
    "system_metadata",
    "tune",
]

if TYPE_CHECKING:
    from . import onnx_backend as onnx_backend
    from . import ort as ort
    from . import spark as spark
    from . import zdlc as zdlc
else:
    _IMPORTED_ON_USE = {"onnx_backend", "ort", "spark", "zdlc"}

    def __getattr__(name: str) -> ModuleType:
        if name in _IMPORTED_ON_USE:
            return importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
