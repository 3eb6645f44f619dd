"""Our `libonnxruntime.so.1`, for the programs and the operators that are not written in Python."""

import ctypes
import functools
import mmap
import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from .. import _native
from .._tools import get_prefix
from . import errors

FOLDER = os.path.join(get_prefix(), "lib", "onnxruntime")
PATH = os.path.join(FOLDER, "libonnxruntime.so.1")
_AUDITOR = os.path.join(FOLDER, "redirect.so")
# A message that every build of ONNX Runtime's engine has, and none of its clients.
_MARK_OF_THE_ENGINE = b"Non-zero status code returned while running"


@functools.cache
def load() -> ctypes.CDLL:
    library = ctypes.CDLL(PATH)
    library.onnxjit_add_ort_operators.restype = ctypes.c_void_p
    library.oj_status_message.restype = ctypes.c_char_p
    return library


class OperatorLibraries(NamedTuple):
    """Libraries of custom operators, as one of the `operators` of a session."""

    paths: Sequence[str]

    def _add_to(self, options: _native.Options) -> None:
        paths = (ctypes.c_char_p * len(self.paths))(*map(os.fsencode, self.paths))
        arguments = ctypes.c_void_p(options.address()), paths, ctypes.c_size_t(len(paths))
        if status := ctypes.c_void_p(load().onnxjit_add_ort_operators(*arguments)):
            message = os.fsdecode(load().oj_status_message(status))
            load().oj_status_free(status)
            raise errors.Fail(message)


def redirect_in_children() -> bool:
    """Has the programs that start from now on load ours. Returns False if that was so already."""
    auditors = list(filter(None, os.getenv("LD_AUDIT", "").split(":")))
    if _AUDITOR in auditors:
        return False
    os.environ["LD_AUDIT"] = ":".join([*auditors, _AUDITOR])
    os.environ["ORT_DYLIB_PATH"] = PATH  # Rust's `ort` first looks whether the file exists.
    return True


def warn_if_linked_statically(program: str) -> None:
    with (
        suppress(OSError, ValueError),
        open(shutil.which(program) or program, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        if content[:4] == b"\x7fELF" and content.find(_MARK_OF_THE_ENGINE) >= 0:
            message = f"ONNX Runtime itself is linked into {program}, and cannot be replaced"
            print(f"onnxjit: warning: {message}", file=sys.stderr, flush=True)
