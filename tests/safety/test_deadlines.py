"""A deadline, a cancel token or Ctrl-C stops whatever is under way.

No test looks at a clock. Each stops work that is one step, or one compile, and so could otherwise
only end in an answer. `./dev bench deadlines` measures how soon.
"""

import os
import signal
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import onnxjit
import pytest

from bench.deadlines.work import LONG_RUNS, slow_to_compile
from tests.backends.support import encoder
from tests.operators.support import onnx_runtime, random

SOON = 0.02


@contextmanager
def after_a_moment(action):
    timer = threading.Timer(SOON, action)
    timer.start()
    yield
    timer.join()


def press_control_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@pytest.mark.parametrize("name", LONG_RUNS)
def test_a_deadline_stops_a_long_step(name):
    work = LONG_RUNS[name]
    session = onnxjit.ExecutionSession(work.model())
    (before,) = session.run(work.feed(is_long=False))
    with pytest.raises(onnxjit.Cancelled, match="deadline"):
        session.run(work.feed(is_long=True), timeout=0.1)
    np.testing.assert_array_equal(session.run(work.feed(is_long=False))[0], before)


@pytest.mark.parametrize("backend", ["cpu", "interpreter", "opencl"])
def test_a_token_and_control_c_stop_a_product(backend):
    work = LONG_RUNS["matmul"]
    session = onnxjit.ExecutionSession(work.model(), backend)
    feed, token = work.feed(is_long=True), onnxjit.CancelToken()
    with after_a_moment(token.cancel), pytest.raises(onnxjit.Cancelled, match="cancelled"):
        session.run(feed, cancel=token)
    out = np.zeros(feed["a"].shape, np.float32)
    with after_a_moment(press_control_c), pytest.raises(KeyboardInterrupt):
        session.run(feed, out=out)
    assert not out.all(), "the product went on to its end"


def test_a_load_can_be_stopped(tmp_path):
    model, token = slow_to_compile(is_ranked=True), onnxjit.CancelToken()
    with pytest.raises(onnxjit.Cancelled, match="the load passed its deadline"):
        onnxjit.ExecutionSession(model, cache_dir=tmp_path, timeout=SOON)
    with after_a_moment(token.cancel), pytest.raises(onnxjit.Cancelled, match="cancelled"):
        onnxjit.ExecutionSession(model, cache_dir=tmp_path, cancel=token)
    with after_a_moment(press_control_c), pytest.raises(KeyboardInterrupt):
        onnxjit.ExecutionSession(model, cache_dir=tmp_path)
    assert not list(tmp_path.rglob("*.ojentry")), "a load went on to its end"


@pytest.mark.parametrize("seconds", np.linspace(0.001, 0.08, 12).tolist())
def test_a_load_that_is_stopped_at_any_stage_spoils_no_later_one(seconds, tmp_path):
    model, x = slow_to_compile(is_ranked=True, kernels=12), random(3, 5)
    with suppress(onnxjit.Cancelled):
        onnxjit.ExecutionSession(model, cache_dir=tmp_path, timeout=seconds)
    actual = onnxjit.ExecutionSession(model, cache_dir=tmp_path).run(x)
    np.testing.assert_allclose(actual, onnx_runtime(model, {"x": x}), atol=1e-5)


@pytest.mark.threaded
def test_a_variant_goes_on_compiling_for_later_runs():
    model, x = slow_to_compile(is_ranked=False, kernels=60), random(3, 5)
    session = onnxjit.ExecutionSession(model)
    refusals = 0
    while True:
        try:
            actual = session.run(x, timeout=SOON)
            break
        except onnxjit.Cancelled:
            refusals += 1
    assert refusals > 0
    assert session.stats.variants == 1
    np.testing.assert_allclose(actual, onnx_runtime(model, {"x": x}), atol=1e-5)


@pytest.mark.threaded
def test_a_token_and_control_c_stop_the_wait_for_a_variant():
    x, token = random(3, 5), onnxjit.CancelToken()
    with onnxjit.ExecutionSession(slow_to_compile(is_ranked=False)) as session:
        with after_a_moment(token.cancel), pytest.raises(onnxjit.Cancelled, match="cancelled"):
            session.run(x, cancel=token)
        with after_a_moment(press_control_c), pytest.raises(KeyboardInterrupt):
            session.run(x)
        assert session.stats.variants == 0, "a run waited for the end of the compile"


@pytest.mark.threaded
def test_closing_a_session_ends_the_compile_of_its_variant(tmp_path):
    session = onnxjit.ExecutionSession(slow_to_compile(is_ranked=False), cache_dir=tmp_path)
    with pytest.raises(onnxjit.Cancelled):
        session.run(random(3, 5), timeout=SOON)
    entries = sorted(tmp_path.rglob("*.ojentry"))
    session.close()
    while "onnxjit-variant" in thread_names():
        time.sleep(SOON)
    assert sorted(tmp_path.rglob("*.ojentry")) == entries


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_does_not_wait_for_a_variant_that_no_run_waits_for():
    model, x = slow_to_compile(is_ranked=False, kernels=300), random(3, 5)
    session = onnxjit.ExecutionSession(model)
    with pytest.raises(onnxjit.Cancelled):
        session.run(x, timeout=SOON)
    if (child := os.fork()) == 0:
        os._exit(session.stats.variants)
    assert os.waitpid(child, 0)[1] == 0
    np.testing.assert_allclose(session.run(x), onnx_runtime(model, {"x": x}), atol=1e-5)


def thread_names():
    names = []
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            names.append((task / "comm").read_text().strip())
    return names


def test_a_load_that_is_stopped_during_code_generation_says_so():
    start = time.perf_counter()
    onnxjit.ExecutionSession(encoder(), cache=False)
    whole = time.perf_counter() - start
    stopped = 0
    for share in np.linspace(0.02, 0.9, 20):
        try:
            onnxjit.ExecutionSession(encoder(), cache=False, timeout=share * whole)
        except onnxjit.Cancelled:
            stopped += 1
    assert stopped > 0
