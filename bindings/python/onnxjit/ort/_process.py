"""The module's functions, which ask about or set something for the whole process."""

from typing import get_args

from .. import _backends, _native
from .._logging import LogLevel, set_log_level

CPU_PROVIDER = "CPUExecutionProvider"


def get_version_string() -> str:
    """The release of ONNX Runtime whose interface this is: applications check for a minimum."""
    return "1.32.0"


def get_build_info() -> str:
    """Says that this is onnxjit, and which version."""
    return f"onnxjit {_native.version()}"


def get_device() -> str:
    """Always "CPU"."""
    return "CPU"


def get_available_providers() -> list[str]:
    """The CPU's provider alone."""
    return [CPU_PROVIDER]


def get_all_providers() -> list[str]:
    """The CPU's provider alone."""
    return [CPU_PROVIDER]


def set_default_logger_severity(severity: int) -> None:
    """Sets onnxjit's log level, from 0 (verbose) to 4 (fatal)."""
    levels = get_args(LogLevel)[1:]  # ONNX Runtime has nothing below "debug".
    if not 0 <= severity < len(levels):
        raise RuntimeError(f"the severity must be from 0 to {len(levels) - 1}, but got {severity}")
    set_log_level(levels[severity])


def set_default_logger_verbosity(verbosity: int) -> None:
    """Does nothing: the severity alone decides what is logged."""


def set_seed(seed: int) -> None:
    """As `onnxjit.set_seed`."""
    _backends.set_seed(seed)


def disable_telemetry_events() -> None:
    """Does nothing: onnxjit has no telemetry."""


def enable_telemetry_events() -> None:
    """Does nothing: onnxjit has no telemetry."""


def preload_dlls(*libraries: object, **named_libraries: object) -> None:
    """Does nothing: onnxjit needs none of CUDA's libraries."""
