"""The instruction-set levels that this machine can run."""

import platform
from pathlib import Path


def _runnable() -> tuple[str, ...]:
    if platform.machine() != "x86_64":
        return ("native",)
    features = set(Path("/proc/cpuinfo").read_text().split())
    has_v3 = {"avx2", "fma", "f16c", "bmi2", "movbe"} <= features
    return ("native", "x86-64-v3", "x86-64") if has_v3 else ("native", "x86-64")


LEVELS = _runnable()
