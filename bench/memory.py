"""Another process's memory in bytes, as Linux reports it."""

import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

SAMPLE_SECONDS = 0.002


def peak_resident(pid: int) -> int:
    return _total(pid, "status", "VmHWM")


def proportional(pid: int) -> int:
    """Resident memory, with each shared page divided among the processes that map it."""
    return _total(pid, "smaps_rollup", "Pss")


def allocated(pid: int) -> int:
    """Resident memory less mapped files."""
    return _total(pid, "status", "RssAnon|RssShmem")


def peak_allocated(pid: int, during: Callable[[], object]) -> int:
    """The peak of `allocated`. The kernel keeps none, so it is sampled."""
    peak = 0
    with ThreadPoolExecutor() as pool:
        work = pool.submit(during)
        finished = False
        while not finished:
            finished = bool(wait([work], SAMPLE_SECONDS).done)
            peak = max(peak, allocated(pid))
        work.result()
    return peak


def _total(pid: int, file: str, fields: str) -> int:
    """Zero for a process that has ended."""
    try:
        text = Path(f"/proc/{pid}/{file}").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return 1024 * sum(map(int, re.findall(rf"^(?:{fields}):\s*(\d+) kB", text, re.MULTILINE)))
