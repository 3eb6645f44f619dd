"""The trace that `enable_profiling` asks for."""

import os
import time
import weakref

from .._errors import Error
from .._session import ExecutionSession
from ._loading import translated


class Profile:
    """It is written when it is ended, or else when it is dropped or the program ends."""

    def __init__(self, session: ExecutionSession, prefix: str) -> None:
        self.start_nanoseconds = time.time_ns()
        moment = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{self.start_nanoseconds // 1000 % 10**6}"
        self._path = f"{prefix}_{moment}.json"
        native = session._native.share()
        native.start_trace()
        self._write = weakref.finalize(self, native.end_trace, os.fsencode(self._path))

    def end(self) -> str:
        """The file's name, the first time."""
        is_open = self._write.alive
        try:
            self._write()
        except Error as error:
            raise translated(error) from error
        return self._path if is_open else ""
