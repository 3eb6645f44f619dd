"""ONNX Runtime's Python interface, run by onnxjit.

>>> import onnxjit.ort as onnxruntime

`install()` does the same for code that cannot be edited, and so does `python -m onnxjit.ort`.
"""

from ._binding import IOBinding
from ._descriptions import ModelMetadata, NodeArg
from ._devices import (
    OrtAllocatorType,
    OrtArenaCfg,
    OrtEpDevice,
    OrtMemoryInfo,
    OrtMemType,
    create_and_register_allocator,
    get_ep_devices,
    set_global_thread_pool_sizes,
)
from ._install import install
from ._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from ._process import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_build_info,
    get_device,
    get_version_string,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_seed,
)
from ._session import InferenceSession
from ._value import OrtValue

__version__ = get_version_string()
SessionIOBinding = IOBinding

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtEpDevice",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtValue",
    "RunOptions",
    "SessionIOBinding",
    "SessionOptions",
    "create_and_register_allocator",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_ep_devices",
    "get_version_string",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
]
