"""A process that replays an application's recorded calls on one engine, and its near end."""

import importlib
import os
import sys
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from bench.applications import recording
from bench.engines import ORT, OURS
from bench.server import serve
from bench.worker import Worker
from bench.zoo.inputs import Array

MODULES = {OURS: "onnxjit.ort", ORT: "onnxruntime"}
ERRORS_ONLY = 3


class Replayer(Worker):
    server = "bench.applications.replay"

    def first_answer(self, file: Path, threads: int, cache: Path) -> float:
        """Seconds to import the engine, load the models, and replay until each has run once."""
        return float(self._call("first_answer", file, threads, cache))

    def answers(self) -> list[Array]:
        """The first output of each call."""
        return list(self._call("answers"))

    def replay(self, seconds: float) -> float:
        """Repeats all the calls for at least `seconds`, and returns the mean time of a pass."""
        return float(self._call("replay", seconds))

    def variants(self) -> int:
        """How often onnxjit has had to compile after loading."""
        return int(self._call("variants"))


class Server:
    def start(self, engine: str) -> None:
        self._module = MODULES[engine]

    def first_answer(self, file: Path, threads: int, cache: Path) -> float:
        os.environ["ONNXJIT_CACHE_DIR"] = str(cache)
        models, self._calls = recording.read(file)
        order = [call.model for call in self._calls]
        first_calls = self._calls[: order.index(len(models) - 1) + 1]

        start = time.perf_counter()
        library = importlib.import_module(self._module)
        self._sessions = [_load(library, model, threads) for model in models]
        for call in first_calls:
            self._run(call)
        return time.perf_counter() - start

    def answers(self) -> list[Array]:
        return [self._run(call)[0] for call in self._calls]

    def replay(self, seconds: float) -> float:
        passes, start = 0, time.perf_counter()
        while passes == 0 or time.perf_counter() < start + seconds:
            for call in self._calls:
                self._run(call)
            passes += 1
        return (time.perf_counter() - start) / passes

    def variants(self) -> int:
        return sum(session.execution_session.stats.variants for session in self._sessions)

    def _run(self, call: recording.Call) -> Any:
        return self._sessions[call.model].run(call.outputs, call.feed)


def _load(library: Any, model: recording.Model, threads: int) -> Any:
    options = library.SessionOptions()
    options.intra_op_num_threads = model.threads if model.threads > 0 else threads
    options.log_severity_level = ERRORS_ONLY
    return library.InferenceSession(model.path, options, ["CPUExecutionProvider"])


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])), Server())
