"""Forking, exiting, closing, and a host that forbids executable memory."""

import contextlib
import ctypes
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import onnxjit
import pytest
from numpy.testing import assert_array_equal  # Not lazily: a fork may find its import half done.

from tests.bindings.programs import DIGITS, output_of
from tests.operators.support import random, text_model
from tests.safety.support import Holdings, pool_threads, run_alone, square, square_case

CORES = onnxjit.ExecutionSession(square(), "interpreter").threads


def check_answer(session: onnxjit.ExecutionSession, rows: int = 300) -> None:
    x, expected = square_case(rows)
    assert_array_equal(session.run(x)[0], expected)


def in_fork(work: Callable[[], None]) -> None:
    def with_alarm() -> None:
        signal.alarm(60)  # A deadlock ends the child.
        work()

    child = multiprocessing.get_context("fork").Process(target=with_alarm)
    child.start()
    child.join()
    assert child.exitcode == 0


def for_ever(work: Callable[[], object]) -> None:
    def repeat() -> None:
        while True:
            work()

    threading.Thread(target=repeat, daemon=True).start()


def fork_after_use() -> None:
    session = onnxjit.ExecutionSession(square())
    check_answer(session)

    def use() -> None:
        assert not pool_threads()
        check_answer(session)
        assert len(pool_threads()) == CORES - 1
        check_answer(onnxjit.ExecutionSession(square(), cache=False))

    def use_one_core() -> None:
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        check_answer(session)
        assert not pool_threads()

    in_fork(lambda: (use(), in_fork(use)))
    in_fork(use_one_core)
    check_answer(session)


def test_the_child_of_a_fork_runs_and_compiles_with_threads_of_its_own():
    run_alone(fork_after_use)


def fork_amid_work(forks: int) -> None:
    model = square().SerializeToString()
    # The first load of a process is where most is set up, under locks.
    for_ever(lambda: onnxjit.ExecutionSession(model, cache=False))
    time.sleep(0.01)
    in_fork(lambda: check_answer(onnxjit.ExecutionSession(model, cache=False)))
    session = onnxjit.ExecutionSession(model)
    for _ in range(4):
        for_ever(lambda: (check_answer(session, 60), session.trim(), session.stats))
    for _ in range(forks):
        in_fork(lambda: (check_answer(session), onnxjit.ExecutionSession(model), session.trim()))


@pytest.mark.parametrize("forks", [3, pytest.param(200, marks=pytest.mark.full)])
def test_a_fork_while_other_threads_load_and_run(forks):
    run_alone(fork_amid_work, forks)


EXIT_WHILE_LOADING = """
import ctypes, sys, threading, time, onnxjit

def load():
    while True:
        onnxjit.ExecutionSession(sys.argv[1], cache=False)

# Handlers run in reverse, so the process lingers after all that a load registers has run.
libc = ctypes.CDLL(None)
libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(200_000), None)
kept = onnxjit.ExecutionSession(sys.argv[1], cache=False)
for _ in range(2):
    threading.Thread(target=load, daemon=True).start()
time.sleep(float(sys.argv[2]))
print("leaving")
"""


@pytest.mark.parametrize("delay", ["0", "0.03"])
def test_exits_cleanly_while_daemon_threads_load(delay):
    assert output_of(sys.executable, "-c", EXIT_WHILE_LOADING, DIGITS, delay) == "leaving\n"


def close_a_session(folder: str) -> None:
    model = text_model("g (float[1, 600] x) => (y) { y = MatMul(x, w) }")
    model.graph.initializer.add(name="w", data_type=1, dims=[600, 600])
    model.graph.initializer[0].raw_data = random(600, 600).tobytes()
    before = Holdings.now()
    session = onnxjit.ExecutionSession(model, cache_dir=folder)
    assert Holdings.now().code_mappings > before.code_mappings
    assert folder in Path("/proc/self/maps").read_text()
    session.close()
    assert Holdings.now().code_mappings == before.code_mappings
    assert Holdings.now().descriptors == before.descriptors
    assert folder not in Path("/proc/self/maps").read_text()


def test_closing_unmaps_code_and_weights(tmp_path):
    run_alone(close_a_session, str(tmp_path))


def without_executable_memory() -> None:
    set_mdwe, refuse_exec_gain = 65, 1
    if ctypes.CDLL(None).prctl(set_mdwe, *map(ctypes.c_ulong, (refuse_exec_gain, 0, 0, 0))) != 0:
        print("unavailable")
        return
    for _ in ("compiled", "cached"):
        with pytest.raises(onnxjit.Unsupported, match=r"executable memory.*'interpreter'"):
            onnxjit.ExecutionSession(square())
    check_answer(onnxjit.ExecutionSession(square(), "interpreter"), 20)


def test_a_host_that_forbids_executable_memory_is_sent_to_the_interpreter():
    if run_alone(without_executable_memory):
        pytest.skip("this kernel cannot forbid executable memory")


def handlers() -> None:
    def caught() -> list[str]:
        status = Path("/proc/self/status").read_text().splitlines()
        masks = [line.split()[1] for line in status if line.startswith(("SigCgt", "SigIgn"))]
        return [mask[-7:] for mask in masks]  # The C library keeps higher signals for itself.

    before = caught()
    with contextlib.closing(onnxjit.ExecutionSession(square(), cache=False)) as session:
        check_answer(session)
    assert caught() == before


def test_installs_no_signal_handler():
    run_alone(handlers)
