"""`InferenceSession`."""

import functools
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, TypeAlias, TypeVar

from .._errors import Error
from .._loading import PathLike
from .._outputs import Out
from . import _loading, errors
from ._binding import IOBinding
from ._descriptions import ModelMetadata, NodeArg
from ._devices import OrtMemoryInfo
from ._options import RunOptions, SessionOptions
from ._process import CPU_PROVIDER
from ._profile import Profile
from ._types import port_type
from ._value import OrtValue

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[str, Any]]]
_UserData = TypeVar("_UserData")


class InferenceSession:
    """An `onnxjit.ExecutionSession`, which is its `execution_session`, in ONNX Runtime's form."""

    def __init__(
        self,
        path_or_bytes: PathLike | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: object = None,
        **ignored: object,
    ) -> None:
        if not isinstance(path_or_bytes, (str, os.PathLike, bytes)):
            raise TypeError(f"Unable to load from type '{type(path_or_bytes)}'")
        model = os.fspath(path_or_bytes)
        _warn_of_other_providers(providers)
        # Private to ONNX Runtime, yet applications read them.
        self._model_path = model if isinstance(model, str) else None
        self._model_bytes = model if isinstance(model, bytes) else None
        self._sess_options = sess_options or SessionOptions()
        self.execution_session = _loading.load(model, self._sess_options)
        self._profile = None
        if self._sess_options.enable_profiling:
            self._profile = Profile(self.execution_session, self._sess_options.profile_file_prefix)
        self._output_types = {port.name: port_type(port) for port in self.execution_session.outputs}
        ports = (*self.execution_session.inputs, *self.execution_session.overridable)
        self._input_names = {port.name for port in ports}
        self._inputs_meta = [*map(NodeArg.of, self.execution_session.inputs)]
        self._outputs_meta = [*map(NodeArg.of, self.execution_session.outputs)]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """The named outputs, or all of them, as arrays, lists and dicts."""
        return self._run(output_names, input_feed, run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        feed = {name: value._value for name, value in input_dict_ort_values.items()}
        return self._as_ort_values(output_names, self._run(output_names, feed, run_options))

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], _UserData, str], object],
        user_data: _UserData,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on another thread, which calls `callback(outputs, user_data, error_message)`."""
        feed = dict(input_feed)

        def run_and_call_back() -> None:
            try:
                outputs, message = self._run(output_names, feed, run_options), ""
            except Exception as error:
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        try:
            self.execution_session._queue.submit(run_and_call_back).add_done_callback(Future.result)
        except Error as error:
            raise _loading.translated(error) from error

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        names = list(iobinding._outputs)
        if not names:
            raise RuntimeError("At least one output should be requested.")
        try:
            results = self._run(names, iobinding._inputs, run_options, iobinding._destinations())
        except (errors.Fail, errors.InvalidArgument, ValueError) as error:
            kind: type = type(error)
            raise _also_runtime_error(kind)(*error.args) from error.__cause__
        iobinding._receive(self._as_ort_values(names, results))

    def get_inputs(self) -> list[NodeArg]:
        return self._inputs_meta

    def get_outputs(self) -> list[NodeArg]:
        return self._outputs_meta

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [*map(NodeArg.of, self.execution_session.overridable)]

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo()] * len(self._inputs_meta)

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo()] * len(self._outputs_meta)

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata.of(self.execution_session.metadata)

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [CPU_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU_PROVIDER: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: object = None
    ) -> None:
        _warn_of_other_providers(providers)

    def enable_fallback(self) -> None:
        """Does nothing: there is one provider."""

    def disable_fallback(self) -> None:
        """Does nothing: there is one provider."""

    def end_profiling(self) -> str:
        """Writes the trace and returns its file's name, which is empty if there is none."""
        return self._profile.end() if self._profile else ""

    def get_profiling_start_time_ns(self) -> int:
        return self._profile.start_nanoseconds if self._profile else 0

    def _run(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, Any],
        options: RunOptions | None,
        out: Out | None = None,
    ) -> list[Any]:
        feed = feed if isinstance(feed, dict) else dict(feed)
        token = options._token if options else None
        try:
            return self.execution_session.run(feed, names or None, out=out, cancel=token)
        except Error as error:
            # These are looked for only now, so that a good call does not pay for the search.
            if names and len(distinct := list(dict.fromkeys(names))) < len(names):
                results = self._run(distinct, feed, options)
                return [results[distinct.index(name)] for name in names]
            required = (port.name for port in self.execution_session.inputs if not port.optional)
            if missing := [name for name in required if name not in feed]:
                raise ValueError(
                    f"Required inputs ({missing}) are missing from input feed ({list(feed)})."
                ) from error
            raise _loading.translated(error) from error

    def _as_ort_values(self, names: Sequence[str] | None, results: list[Any]) -> list[OrtValue]:
        types = (self._output_types[name] for name in names or self._output_types)
        return [*map(OrtValue, results, types)]


@functools.cache
def _also_runtime_error(kind: type) -> type[Exception]:
    """ONNX Runtime reports every failure of a run with bindings as a RuntimeError."""
    return type(kind.__name__, (kind, RuntimeError), {})


def _warn_of_other_providers(providers: Providers | None) -> None:
    for provider in providers or ():
        name = provider if isinstance(provider, str) else provider[0]
        if name != CPU_PROVIDER:
            warnings.warn(f"onnxjit has no {name}, so {CPU_PROVIDER} is used", stacklevel=3)
