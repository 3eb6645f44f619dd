"""Asynchronous runs: one queue for the process, and a limit for each session."""

import functools
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from ._errors import Overloaded

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

_Result = TypeVar("_Result")


@functools.cache
def _workers() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor  # It would slow down `import onnxjit`.

    return ThreadPoolExecutor(len(os.sched_getaffinity(0)), "onnxjit-async")


class RunQueue:
    """One session's share of the queue."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._start_afresh()

    def __deepcopy__(self, memo: dict[int, object]) -> "RunQueue":
        return self

    @property
    def waiting(self) -> int:
        if self._process != os.getpid():
            return 0
        return sum(not (future.running() or future.done()) for future in self._unfinished.copy())

    def submit(self, run: Callable[[], _Result]) -> "Future[_Result]":
        if self._process != os.getpid():
            self._start_afresh()
        with self._lock:
            if len(self._unfinished) >= self._limit:
                raise Overloaded(f"the session's queue is full: max-queued-runs is {self._limit}")
            future = _workers().submit(run)
            self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future

    def _start_afresh(self) -> None:
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._unfinished: set[Future[Any]] = set()


async def result_of(future: "Future[_Result]", stop: Callable[[], None]) -> _Result:
    """Awaits a run. If the task is cancelled, so is the run, which is over when this raises."""
    import asyncio

    ending = asyncio.wrap_future(future)
    try:
        return await asyncio.shield(ending)
    except asyncio.CancelledError:
        stop()
        future.cancel()
        await asyncio.gather(ending, return_exceptions=True)
        raise


os.register_at_fork(after_in_child=_workers.cache_clear)
