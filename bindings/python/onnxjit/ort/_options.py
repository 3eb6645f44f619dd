"""Options of sessions and runs. Most tune parts that onnxjit lacks, and are only remembered."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NoReturn

from .._native import CancelToken
from . import errors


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
    """Gets a copy of the model: onnxjit's optimised form is not ONNX."""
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

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entry(key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Compiles for one size of a named dim."""
        self._dims[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Does nothing: the dim stays dynamic, and so serves that size too."""

    def register_custom_ops_library(self, library: str) -> NoReturn:
        """Refused: such a library is written against ONNX Runtime's C interface."""
        raise errors.NotImplemented(f"onnxjit cannot load the custom-operator library '{library}'")

    def add_initializer(self, name: str, value: object) -> NoReturn:
        """Refused, since to ignore it could change the answers."""
        self.add_external_initializers([name], [value])

    def add_external_initializers(self, names: list[str], values: object) -> NoReturn:
        """Refused, since to ignore it could change the answers."""
        raise errors.NotImplemented(f"onnxjit cannot replace the initializers {names} at load")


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
