"""The three engines behind one interface, each set up as the method prescribes.

An engine imports its library when it is constructed: a process then holds only the one that it
measures, and the import is no part of a load time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from bench.decoding import TiedDecoding
from bench.zoo.cases import Mode
from bench.zoo.inputs import Array, Feed

Run: TypeAlias = Callable[[Feed], Sequence[Array]]

_FLAGS = {
    Mode.F16_WEIGHTS: "--weights=f16",
    Mode.BF16: "--precision=bf16",
    Mode.INT16: "--precision=int16",
}


@dataclass(frozen=True)
class Setup:
    model: Path
    threads: int
    cache_dir: Path | None = None  # None turns the engine's disk cache off
    mode: Mode = Mode.PLAIN
    sample: Feed | None = None  # what to tune on


class Engine(Protocol):
    def load(self, setup: Setup) -> Run: ...


class OnnxJit:
    def __init__(self) -> None:
        import onnxjit

        self._library = onnxjit

    def load(self, setup: Setup) -> Run:
        self._threads = setup.threads
        options: dict[str, Any] = {
            "threads": setup.threads,
            "cache": setup.cache_dir is not None,
            "cache_dir": setup.cache_dir,
            "flags": " ".join(flag for mode, flag in _FLAGS.items() if mode in setup.mode),
        }
        if Mode.TUNED in setup.mode:
            self._library.tune(setup.model, setup.sample, **options)
        self._session = self._library.ExecutionSession(setup.model, **options)
        run: Run = TiedDecoding(self._session) if Mode.TIED in setup.mode else self._session.run
        return run

    def seconds_at_peak(self) -> float:
        """How long the last run would have taken at this machine's measured FMA rate."""
        return float(self._session.stats.flops / self._library.measure_peak(self._threads))


class OnnxRuntime:
    """It has no disk cache, so a warm load is the same as a cold one."""

    def __init__(self) -> None:
        import onnxruntime

        self._library = onnxruntime

    def load(self, setup: Setup) -> Run:
        options = self._library.SessionOptions()
        options.graph_optimization_level = self._library.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = setup.threads
        options.log_severity_level = 3
        session = self._library.InferenceSession(setup.model, options, ["CPUExecutionProvider"])
        return partial(session.run, [output.name for output in session.get_outputs()])


class OpenVino:
    def __init__(self) -> None:
        import openvino

        self._library = openvino

    def load(self, setup: Setup) -> Run:
        options = {
            "PERFORMANCE_HINT": "LATENCY",
            # Its default is bf16 where the CPU has it.
            "INFERENCE_PRECISION_HINT": "bf16" if Mode.BF16 in setup.mode else "f32",
            "INFERENCE_NUM_THREADS": setup.threads,
            "ENABLE_HYPER_THREADING": True,  # or it may take fewer threads than the others
            "CACHE_DIR": str(setup.cache_dir or ""),
        }
        model = self._library.Core().compile_model(setup.model, "CPU", options)
        infer = model.create_infer_request().infer
        # Sharing spares it a copy each way; its outputs then last only until the next run.
        return lambda feed: infer(feed, share_inputs=True, share_outputs=True).to_tuple()


OURS = "onnxjit"
ORT = "ONNX Runtime"
OPENVINO = "OpenVINO"
PEERS = (ORT, OPENVINO)
ENGINES: dict[str, Callable[[], Engine]] = {OURS: OnnxJit, ORT: OnnxRuntime, OPENVINO: OpenVino}
