"""An engine in a process of its own, which runs only while it is being asked something."""

import multiprocessing
import signal
import subprocess
import sys
from typing import Any, Self

from bench.engines import Setup
from bench.zoo.folders import CHECKOUT
from bench.zoo.inputs import Array, Feed


class EngineError(Exception):
    """An engine refused a model, crashed, or gave a wrong answer."""


class Worker:
    """Between calls the process is stopped, so its idle threads cannot spin on anyone's core."""

    server = "bench.server"

    def __init__(self, engine: str) -> None:
        self._engine = engine

    def __enter__(self) -> Self:
        self._connection, far_end = multiprocessing.Pipe()
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-m", self.server, str(far_end.fileno())],
                cwd=CHECKOUT,
                stdout=sys.stderr,
                pass_fds=[far_end.fileno()],
                # Should we be killed, the kernel hangs up on an orphaned group that is stopped.
                process_group=0,
            )
        try:
            self._call("start", self._engine)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        self._connection.close()

    def finish(self) -> None:
        """Lets the process end by itself, as an engine may still be writing to its cache."""
        self._connection.close()
        self._process.send_signal(signal.SIGCONT)
        self._process.wait()

    @property
    def pid(self) -> int:
        return self._process.pid

    def load(self, setup: Setup) -> float:
        """Returns the seconds that it took."""
        return float(self._call("load", setup))

    def answer(self, feed: Feed) -> tuple[list[Array], float]:
        """Runs once, and returns the outputs and the seconds that it took."""
        outputs, seconds = self._call("answer", feed)
        return outputs, seconds

    def latency(self, seconds: float) -> float:
        """Repeats the last `answer` for about `seconds`, and returns the median time of a run."""
        return float(self._call("latency", seconds))

    def trim(self) -> None:
        """Returns freed memory to the system, where it cannot hide later allocations."""
        self._call("trim")

    def seconds_at_peak(self) -> float:
        """See `OnnxJit.seconds_at_peak`; the peers do not count their work."""
        return float(self._call("seconds_at_peak"))

    def _call(self, method: str, *arguments: object) -> Any:
        self._process.send_signal(signal.SIGCONT)
        try:
            self._connection.send((method, arguments))
            result, error = self._connection.recv()
        except (EOFError, ConnectionError):
            raise EngineError(f"crashed with status {self._process.wait()}") from None
        self._process.send_signal(signal.SIGSTOP)
        if error is not None:
            raise EngineError(error)
        return result
