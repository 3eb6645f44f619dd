"""Runs that overlap, and runs that are stopped."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxjit
import pytest

from tests.bindings.programs import output_of
from tests.bindings.small_models import parse

pytestmark = pytest.mark.threaded

FOREVER = np.array(2**62)


@pytest.fixture
def spin() -> onnxjit.ExecutionSession:
    return onnxjit.ExecutionSession(parse("spin"))


def test_threads_share_a_session():
    session = onnxjit.ExecutionSession(parse("negate"))

    def is_right(rows: int) -> bool:
        x = np.full((rows, 1000), rows, np.float32)
        return np.array_equal(session.run(x)[0], -x)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(is_right, range(1, 400)))


@pytest.mark.parametrize("timeout", [0, 0.01])
def test_a_timeout_stops_a_run(spin, timeout):
    with pytest.raises(onnxjit.Cancelled):
        spin.run(FOREVER, timeout=timeout)
    assert spin.run(1, timeout=float("inf")) == [1]


def test_another_thread_cancels_even_after_brief_runs(spin):
    """Brief runs keep the GIL, and the long one has inputs of the same size."""
    for _ in range(100):
        spin.run(0)
    token = onnxjit.CancelToken()
    threading.Timer(0.05, token.cancel).start()
    with pytest.raises(onnxjit.Cancelled):
        spin.run(FOREVER, cancel=token)
    assert token.cancelled


def test_closing_leaves_a_run_its_model(spin):
    token = onnxjit.CancelToken()

    class ClosesWhenRead:
        def __array__(self, dtype=None, copy=None):
            spin.close()
            threading.Timer(0.05, token.cancel).start()
            return FOREVER

    with pytest.raises(onnxjit.Cancelled):
        spin.run(ClosesWhenRead(), cancel=token)
    assert spin.closed


def run_script(small_models, body: str) -> str:
    opening = f"""
import os, signal, threading, time, onnxjit
session = onnxjit.ExecutionSession({str(small_models / "spin.onnx")!r})
"""
    return output_of(sys.executable, "-c", opening + body)


def test_ctrl_c_stops_a_run(small_models):
    body = """
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    session.run(2**62)
except KeyboardInterrupt:
    print("stopped, and then", session.run(1)[0])
"""
    assert run_script(small_models, body) == "stopped, and then 1.0\n"


def test_exits_cleanly_under_daemon_threads(small_models):
    body = """
def work(trips):
    while True:
        session.run(trips)

for trips in (1000, 1000, 2**62):
    threading.Thread(target=work, args=(trips,), daemon=True).start()
time.sleep(0.1)
print("leaving")
"""
    assert run_script(small_models, body) == "leaving\n"
