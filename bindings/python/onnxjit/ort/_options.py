"""Options of sessions and runs. Most tune parts that onnxjit lacks, and are only remembered."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from .. import _native
from .._native import CancelToken
from . import errors
from ._library import OperatorLibraries
from ._value import OrtValue

# The entries that would change a result or write a file. Others tune what onnxjit lacks, or allow
# an approximation that it does without. libonnxruntime.so.1 has the same list.
_REFUSED_ENTRIES = (
    "session.set_denormal_as_zero=1",
    "session.load_model_format=ORT",
    "session.save_model_format=ORT",
    "ep.context_enable=1",
)


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(eq=False)
class _Options:
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = field(default_factory=dict, init=False)

    def _entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"{type(self).__name__} does not have configuration with key: {key}")
        return self._entries[key]


@dataclass(eq=False)
class SessionOptions(_Options):
    """How a model is loaded."""

    intra_op_num_threads: int = 0
    """The most threads that a run uses; 0 leaves it to ONNXJIT_THREADS, or else all cores."""
    optimized_model_filepath: str = ""
    """Gets a copy of the model and its weights: onnxjit's optimised form is not ONNX."""
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _dims: dict[str, int] = field(default_factory=dict, init=False)
    _initializers: dict[str, OrtValue] = field(default_factory=dict, init=False)
    _external_initializers: dict[str, OrtValue] = field(default_factory=dict, init=False)
    _files: dict[str, memoryview] = field(default_factory=dict, init=False)
    _libraries: list[str] = field(default_factory=list, init=False)
    _token: CancelToken | None = field(default=None, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        if f"{key}={value}" in _REFUSED_ENTRIES:
            raise errors.NotImplemented(f"onnxjit does not implement the entry {key}={value}")
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entry(key)

    def set_load_cancellation_flag(self, value: bool) -> None:
        """While it is set, from any thread, the loads that have these options fail."""
        if value:
            self._load_token().cancel()
        elif self._load_token().cancelled:
            self._token = None

    def has_providers(self) -> bool:
        return False

    def _load_token(self) -> CancelToken:
        self._token = self._token or CancelToken()
        return self._token

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_token": None}

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Compiles for one size of a named dim."""
        self._dims[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Does nothing: the dim stays dynamic, and so serves that size too."""

    def register_custom_ops_library(self, library: str) -> None:
        """Lets models use the operators of a library that is written for ONNX Runtime."""
        OperatorLibraries([library])._add_to(_native.Options())  # Fails now if it ever would.
        self._libraries.append(library)

    def add_initializer(self, name: str, value: OrtValue) -> None:
        """Replaces an initialiser, in the models that have it. The value is read at each load."""
        _add_values(self._initializers, [name], [value])

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        """Replaces initialisers that the model must have. Their files need not exist."""
        _add_values(self._external_initializers, names, values)

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        """Gives the content of files of external data, by the names that the model has for them."""
        if not len(names) == len(buffers) == len(lengths):
            raise RuntimeError("expected as many buffers and lengths as names")
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            content = np.frombuffer(buffer, np.uint8).data
            if not 0 <= length <= len(content):
                raise RuntimeError(
                    f"the buffer for '{name}' has {len(content)} bytes, not {length}"
                )
            _add_once(self._files, os.path.normpath(name), content[:length])


def _add_values(
    known: dict[str, OrtValue], names: Sequence[str], values: Sequence[OrtValue]
) -> None:
    if len(names) != len(values):
        raise RuntimeError(
            f"expected a value for each of {len(names)} names, but got {len(values)}"
        )
    for name, value in zip(names, values, strict=True):
        if not hasattr(value, "is_tensor") or not value.is_tensor():
            raise RuntimeError(f"the value for '{name}' must be an OrtValue that holds a tensor")
        _add_once(known, name, value)


def _add_once(known: dict[str, Any], name: str, value: object) -> None:
    if name in known:
        raise RuntimeError(f"'{name}' has already been added")
    known[name] = value


@dataclass(eq=False)
class RunOptions(_Options):
    """How a model is run."""

    only_execute_path_to_fetches: bool = False
    _token: CancelToken = field(default_factory=CancelToken, init=False, repr=False)

    @property
    def terminate(self) -> bool:
        """While it is set, from any thread, the runs that have these options raise `Fail`."""
        return self._token.cancelled

    @terminate.setter
    def terminate(self, value: bool) -> None:
        if value:
            self._token.cancel()
        elif self._token.cancelled:
            self._token = CancelToken()

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entry(key)
