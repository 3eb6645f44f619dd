"""The far end of a `Worker`: a process that holds one engine and times it on request."""

import ctypes
import statistics
import sys
import time
from multiprocessing.connection import Connection

from bench.engines import ENGINES, OnnxJit, Setup
from bench.zoo.inputs import Array, Feed

LEAST_RUNS = 2


class Server:
    def start(self, engine: str) -> None:
        self._engine = ENGINES[engine]()

    def load(self, setup: Setup) -> float:
        start = time.perf_counter()
        self._run = self._engine.load(setup)
        return time.perf_counter() - start

    def answer(self, feed: Feed) -> tuple[list[Array], float]:
        self._feed = feed
        start = time.perf_counter()
        outputs = self._run(feed)
        return list(outputs), time.perf_counter() - start

    def latency(self, seconds: float) -> float:
        run, feed, clock = self._run, self._feed, time.perf_counter
        run(feed)  # wakes the threads, and takes the caches back from the engine timed before
        times: list[float] = []
        deadline = clock() + seconds
        while len(times) < LEAST_RUNS or clock() < deadline:
            start = clock()
            run(feed)
            times.append(clock() - start)
        return statistics.median(times)

    def trim(self) -> None:
        ctypes.CDLL(None).malloc_trim(0)

    def seconds_at_peak(self) -> float:
        assert isinstance(self._engine, OnnxJit)
        return self._engine.seconds_at_peak()


def serve(connection: Connection, server: object) -> None:
    """Answers each (method, arguments) with (result, error), until the other end closes."""
    while True:
        try:
            method, arguments = connection.recv()
        except EOFError:
            return
        try:
            connection.send((getattr(server, method)(*arguments), None))
        except Exception as error:
            connection.send((None, f"{type(error).__name__}: {error}"))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])), Server())
