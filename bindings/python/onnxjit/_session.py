"""The session."""

import copy
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from . import _native, _outputs, _queue
from ._errors import InvalidInput, InvalidModel
from ._loading import Model, Operators, PathLike, Settings, Shapes, Source
from ._records import Metadata, PlacedNode, Port, Stats, Step
from ._state import State

_Self = TypeVar("_Self", bound="ExecutionSession")


class ExecutionSession:
    """An ONNX model, compiled for this machine. Any number of threads may run it at once.

    >>> with onnxjit.ExecutionSession("digits.onnx") as session:
    ...     (probabilities,) = session.run({"pixels": pixels})

    An argument that is left at None takes its value from `flags`, or else from `set_backend` and
    its kin, or else from the ONNXJIT_* environment variables, or else the default.

    Args:
        model: A path, the model's bytes, or an `onnx.ModelProto`; or the path of a library that
            `zdlc` made, which ends in ".so".
        backend: "cpu", the compiler and the default; "interpreter"; "opencl"; or "auto", which
            takes a GPU if there is one.
        threads: One run's share of the process's threads; by default one for each core.
        cache: Whether compiled code is kept on disk and looked for there; by default it is,
            unless the model is given as bytes and no `cache_dir` is named.
        cache_dir: Where that is.
        shapes: Sizes to compile for: an input's, `{"pixels": [-1, 3, 224, 224]}`, where -1, None
            or a name leaves an axis as it is; or a named dim's, `{"batch": 1}`.
        flags: Any options, spelled as on the command line: "--threads=2 --no-cache".
        operators: Each `onnxjit.Operator` of one's own that the model uses.
        timeout: The seconds after which the load is given up.
        cancel: A token with which another thread can stop the load.
        **options: Any other of `onnxjit.option_table()`, with "_" for "-": `base_dir="weights"`.
            A list gives an option several times.

    Raises:
        InvalidModel: The file is missing, or is no valid model.
        Unsupported: The model asks for something that onnxjit cannot do.
        InvalidInput: An option is unknown, or has a bad value.
        Cancelled: The token was cancelled, or the time ran out.
    """

    __module__ = "onnxjit"

    def __init__(
        self,
        model: Model,
        backend: str | None = None,
        threads: int | None = None,
        cache: bool | None = None,
        cache_dir: PathLike | None = None,
        shapes: Shapes | None = None,
        flags: str = "",
        *,
        operators: Iterable[Operators] = (),
        timeout: float | None = None,
        cancel: _native.CancelToken | None = None,
        **options: object,
    ) -> None:
        options.update(backend=backend, threads=threads, cache=cache, cache_dir=cache_dir)
        settings = Settings.of(flags, shapes, **options)._replace(operators=tuple(operators))
        self._load(Source.of(model), settings, timeout, cancel)

    def _load(
        self,
        source: Source,
        settings: Settings,
        timeout: float | None = None,
        cancel: _native.CancelToken | None = None,
    ) -> None:
        self._native = _native.Session(
            source.content, source.is_path, settings.native(), timeout, cancel
        )
        digest = self._native.digest()
        if source.digest not in ("", digest):
            name = f"'{source.path}'" if source.is_path else "the model"
            raise InvalidModel(
                f"{name} or its external data has changed since the pickled session loaded it"
            )
        self._run = self._native.runner()
        self._recipe: tuple[Source, Settings] | None = source._replace(digest=digest), settings
        self._queue = _queue.RunQueue(self._native.queue_limit())
        self._operators = settings.operators
        self._path = source.path
        self._backend = self._native.backend()
        self._threads = self._native.threads()
        self._inputs = self._native.inputs()
        self._outputs = self._native.outputs()
        self._overridable = self._native.overridable()
        self._metadata = self._native.metadata()
        self._input_signature = self._native.signature_json(False)
        self._output_signature = self._native.signature_json(True)

    def run(
        self,
        inputs: object = (),
        outputs: Sequence[str] | None = None,
        *,
        out: _outputs.Out | None = None,
        timeout: float | None = None,
        cancel: _native.CancelToken | None = None,
        state: State | None = None,
    ) -> list[Any]:
        """Runs the model, and returns a list of its outputs.

        A tensor is a NumPy array, a sequence a list, a map a dict, and an empty optional None.
        Inputs may also be DLPack tensors, nested lists and scalars. A dense array of the right
        type is read in place. Outputs own their memory, and outlive the session.

        Args:
            inputs: A dict by name, a list by position, or the only input. A dict may leave out
                optional inputs, and may feed those of `overridable`.
            outputs: The names of the outputs that are wanted; by default all of them.
            out: Arrays to write outputs into, by name, by position or alone. They are returned.
            timeout: The seconds after which the run is given up.
            cancel: A token with which another thread can stop the run.
            state: One from `create_state`, which supplies its tied inputs and keeps its tied
                outputs. `inputs` and `outputs` are then about the others.

        Raises:
            InvalidInput: A name, count, type, rank or size does not fit, or the session is closed.
            RunError: The run failed, as on an index that is out of range.
            Cancelled: The token was cancelled, or the time ran out.
        """
        tied = None if state is None else state._native
        if out is None:
            return self._run(inputs, outputs, None, timeout, cancel, None, tied)
        outputs = outputs if outputs is None else tuple(outputs)
        ports = self._outputs if state is None else state.outputs
        destinations = _outputs.destinations(out, ports, outputs)
        results = self._run(inputs, outputs, destinations, timeout, cancel, None, tied)
        pairs = zip(destinations, results, strict=True)
        return [result if given is None else given[0] for given, result in pairs]

    async def run_async(
        self,
        inputs: object = (),
        outputs: Sequence[str] | None = None,
        *,
        out: _outputs.Out | None = None,
        timeout: float | None = None,
        state: State | None = None,
    ) -> list[Any]:
        """As `run`, on another thread. Cancelling the task stops the run.

        The timeout includes the wait for a thread.

        Raises:
            Overloaded: The session already has `max_queued_runs` such runs that have not ended.
        """
        token, queued = _native.CancelToken(), time.monotonic()

        def run() -> list[Any]:
            left = None if timeout is None else timeout - (time.monotonic() - queued)
            return self.run(inputs, outputs, out=out, timeout=left, cancel=token, state=state)

        return await _queue.result_of(self._queue.submit(run), token.cancel)

    def profile(self, inputs: object = (), *, state: State | None = None) -> list[Step]:
        """Runs the model once, as `run` does, and returns what each of its steps did."""
        steps: list[Step] = []
        self._run(inputs, None, None, None, None, steps, None if state is None else state._native)
        return steps

    def create_state(self, ties: Mapping[str, str]) -> State:
        """Makes a state that passes outputs on to inputs, from one run to the next.

        Args:
            ties: An input's name for each output's. A `*` in both stands for the same text:
                `{"present.*": "past_key_values.*"}`.
        """
        return State(self._native.create_state(dict(ties)))

    @property
    def inputs(self) -> list[Port]:
        """The inputs, in the order in which `run` takes a list."""
        return list(self._inputs)

    @property
    def outputs(self) -> list[Port]:
        """The outputs, in the order in which `run` returns them."""
        return list(self._outputs)

    @property
    def overridable(self) -> list[Port]:
        """Initialisers that are also inputs: constants, unless `run` is fed them by name."""
        return list(self._overridable)

    @property
    def metadata(self) -> Metadata:
        """What the model says of itself."""
        return self._metadata

    @property
    def backend(self) -> str:
        """The back end that runs the model, in lower case: for "auto", the one that it took."""
        return self._backend if self.closed else self._native.backend()

    @property
    def placement(self) -> list[PlacedNode]:
        """Where each node runs that has work left after import, in the order of the graph."""
        return self._native.placement()

    @property
    def threads(self) -> int:
        """The most threads that one run uses."""
        return self._threads

    @property
    def stats(self) -> Stats:
        """What the session has done so far."""
        return self._native.stats()._replace(runs_queued=self._queue.waiting)

    def trim(self) -> int:
        """Frees the workspace that is kept for later runs, and returns its size in bytes."""
        return self._native.trim()

    def input_signature(self) -> str:
        """The inputs as JSON, in the form of onnx-mlir's PyRuntime."""
        return self._input_signature

    def output_signature(self) -> str:
        """The outputs as JSON, in the form of onnx-mlir's PyRuntime."""
        return self._output_signature

    def entry_points(self) -> list[str]:
        """The names under which onnx-mlir would export the model."""
        if self._path is None:
            return ["run_main_graph"]
        tag, _ = os.path.splitext(os.path.basename(self._path))
        return ["run_main_graph", f"run_main_graph_{tag.lower()}"]

    @property
    def closed(self) -> bool:
        """Whether `close` has been called."""
        return self._recipe is None

    def close(self) -> None:
        """Frees the model once the runs that are under way have ended. Closing twice is fine."""
        self._recipe = None
        self._native.close()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __copy__(self: _Self) -> _Self:
        """Shares the compiled model, whatever has become of its file, and closes on its own."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin._native = self._native.share()
        twin._run = twin._native.runner()
        return twin

    def __deepcopy__(self: _Self, memo: dict[int, object]) -> _Self:
        twin = memo[id(self)] = self.__copy__()
        for name, value in vars(self).items():
            if name not in ("_native", "_run", "_operators"):
                vars(twin)[name] = copy.deepcopy(value, memo)
        return twin

    def __getstate__(self) -> tuple[Source, Settings]:
        """The model's path or bytes, its digest and the options: the other side compiles anew."""
        if self._recipe is None:
            raise InvalidInput("the session is closed")
        return self._recipe

    def __setstate__(self, state: tuple[Source, Settings]) -> None:
        self._load(*state)

    def __repr__(self) -> str:
        def listed(ports: list[Port]) -> str:
            return ", ".join(f"{port.name}: {port.type}" for port in ports)

        name = self._path or self._metadata.graph_name
        state = "closed" if self.closed else f"on {self._backend}"
        arrow = f"({listed(self._inputs)}) -> ({listed(self._outputs)})"
        return f"<{type(self).__name__} {name!r} {state}: {arrow}>"
