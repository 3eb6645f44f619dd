"""Passes the library's messages to the logger "onnxjit", and to standard error if that is mute."""

from __future__ import annotations

import atexit
import sys
from typing import TYPE_CHECKING, Literal, get_args

from . import _native
from ._errors import InvalidInput

if TYPE_CHECKING:
    import logging

LogLevel = Literal["trace", "debug", "info", "warning", "error", "fatal"]

_NAMES = get_args(LogLevel)
_NUMBERS = (5, 10, 20, 30, 40, 50)  # As `logging` numbers them.


def set_log_level(level: LogLevel) -> None:
    """Sets the least level that is logged, in place of ONNXJIT_LOG_LEVEL."""
    if level not in _NAMES:
        raise InvalidInput(f"the log level must be one of {', '.join(_NAMES)}, but got {level!r}")
    _native.set_log_level(_NAMES.index(level))


def _deliver(level: int, encoded: bytes) -> None:
    import logging  # Most processes never log, and need not pay for the import.

    message = encoded.decode(errors="backslashreplace")
    logger, number = logging.getLogger("onnxjit"), _NUMBERS[level]
    # Our own level has let it through, so the one that the logger inherits does not count.
    if number < logger.level or number <= logger.manager.disable:
        return
    if logger.hasHandlers():
        logger.handle(logger.makeRecord(logger.name, number, "", 0, message, (), None))
    if not _is_looked_after(logger) and sys.stderr is not None:
        sys.stderr.write(f"onnxjit {_NAMES[level]}: {message}\n")


def _is_looked_after(logger: logging.Logger) -> bool:
    """Whether the program has seen to this logger, or its messages reach the console anyway."""
    streams = [getattr(handler, "stream", None) for handler in logger.root.handlers]
    on_console = sys.stderr in streams or sys.stdout in streams
    return bool(logger.handlers) or not logger.propagate or on_console


_native.set_log_callback(_deliver)
atexit.register(_native.set_log_callback, None)
