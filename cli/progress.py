"""Lines on standard error that show that long work is under way."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from . import report

_TERMINAL_QUIET_SECONDS = 0.5
_LOG_QUIET_SECONDS = 2.0
_LOG_REPEAT_SECONDS = 10.0
_REFRESH_SECONDS = 0.1
_NAME_WIDTH = 50
_ERASE_LINE = "\r\x1b[K"


class Progress:
    """Shows `title`, which may change, and the time so far; nothing if the work is soon done.

    A terminal has one line that is redrawn. A pipe or a file gets a line for each title.
    """

    def __init__(self, title: str) -> None:
        self.title = title
        self._start = time.monotonic()
        self._done = threading.Event()

    def __enter__(self) -> "Progress":
        self._done.clear()
        self._ticker = threading.Thread(target=self._redraw if sys.stderr.isatty() else self._log)
        self._ticker.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        self._ticker.join()

    def _seconds(self) -> float:
        return time.monotonic() - self._start

    def _redraw(self) -> None:
        if self._done.wait(_TERMINAL_QUIET_SECONDS - self._seconds()):
            return
        while not self._done.wait(_REFRESH_SECONDS):
            _show(f"{_ERASE_LINE}{self.title}: {self._seconds():.1f} s")
        _show(_ERASE_LINE)

    def _log(self) -> None:
        shown, due = "", 0.0
        while not self._done.wait(max(_REFRESH_SECONDS, _LOG_QUIET_SECONDS - self._seconds())):
            if self.title != shown or self._seconds() > due:
                shown, due = self.title, self._seconds() + _LOG_REPEAT_SECONDS
                _show(f"onnxjit: {self._seconds():.0f} s: {shown}\n")


@contextmanager
def compiling(model: str) -> Iterator[None]:
    """Shows nothing if standard error is no terminal."""
    name = report.shortened(report.printable(model), _NAME_WIDTH)
    with Progress(f"compiling {name}") if sys.stderr.isatty() else nullcontext():
        yield


def _show(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)
