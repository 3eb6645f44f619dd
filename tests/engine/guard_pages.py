"""Arrays next to inaccessible pages: sanitizers do not see what generated code touches."""

import ctypes
import mmap

import numpy as np

# Wider than a page, so that a strided access cannot step over it.
GUARD_BYTES = 64 * mmap.PAGESIZE
SIDES = ("end", "start")

_PROT_NONE = 0
_mprotect = ctypes.CDLL(None, use_errno=True).mprotect
_mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def guarded(array: np.ndarray, side: str) -> np.ndarray:
    """A copy of `array` such that touching the first byte beyond that one of `SIDES` faults."""
    room = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * GUARD_BYTES), np.uint8)
    for offset in (0, GUARD_BYTES + room):
        if _mprotect(memory.ctypes.data + offset, GUARD_BYTES, _PROT_NONE) != 0:
            raise OSError(ctypes.get_errno(), "mprotect failed")
    start = GUARD_BYTES + (room - array.nbytes if side == "end" else 0)
    copy = np.ndarray(array.shape, array.dtype, memory, start)
    copy[...] = array
    return copy
