"""What this machine can do at best, to hold a step's time against."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import onnxjit

_BEYOND_CACHES = 256 << 20
_ROUNDS = 3


class Roofline(NamedTuple):
    flops_per_second: float
    bytes_per_second: float

    @classmethod
    def measure(cls, threads: int) -> "Roofline":
        return cls(onnxjit.measure_peak(threads), _read_bandwidth(threads))

    def share(self, flops: int, byte_count: int, seconds: float) -> tuple[float, str]:
        """How near some work came to the limit that binds it, and that limit's name.

        Data that stays in a cache can pass the bandwidth of memory.
        """
        least_seconds, limit = max(
            (flops / self.flops_per_second, "peak"),
            (byte_count / self.bytes_per_second, "bandwidth"),
        )
        return least_seconds / seconds if seconds else 0.0, limit


def _read_bandwidth(threads: int) -> float:
    parts = np.array_split(np.ones(_BEYOND_CACHES, np.uint8), threads)

    def seconds_to_read(pool: ThreadPoolExecutor) -> float:
        start = time.perf_counter()
        list(pool.map(np.max, parts))  # Vectorised, and without the GIL.
        return time.perf_counter() - start

    with ThreadPoolExecutor(threads) as pool:
        return _BEYOND_CACHES / min(seconds_to_read(pool) for _ in range(_ROUNDS))
