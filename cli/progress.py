"""A line on the terminal that shows that a long compile is under way."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from . import report

_QUIET_SECONDS = 0.5
_REFRESH_SECONDS = 0.1
_NAME_WIDTH = 50
_ERASE_LINE = "\r\x1b[K"


@contextmanager
def compiling(model: str) -> Iterator[None]:
    """Shows nothing if the work is soon done, or if standard error is no terminal."""
    if not sys.stderr.isatty():
        yield
        return
    done = threading.Event()
    name = report.shortened(report.printable(model), _NAME_WIDTH)
    ticker = threading.Thread(target=_tick, args=(f"compiling {name}", done))
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()


def _tick(title: str, done: threading.Event) -> None:
    start = time.monotonic()
    if done.wait(_QUIET_SECONDS):
        return
    while not done.wait(_REFRESH_SECONDS):
        _show(f"{title}: {time.monotonic() - start:.1f} s")
    _show("")


def _show(line: str) -> None:
    print(_ERASE_LINE + line, end="", file=sys.stderr, flush=True)
