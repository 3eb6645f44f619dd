"""Many callers, many sessions, and the one pool behind them."""

import collections
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxjit
import pytest

from tests.operators.support import random
from tests.safety.support import pool_threads, square, square_case

pytestmark = pytest.mark.threaded


def test_all_sessions_share_one_pool_which_sleeps_when_idle():
    sessions = [onnxjit.ExecutionSession(square()) for _ in range(4)]
    with ThreadPoolExecutor(8) as callers:
        list(callers.map(lambda session: session.run(square_case(400)[0]), sessions * 8))
    sessions[0].run(square_case(400)[0])
    assert len(pool_threads()) == sessions[0].threads - 1

    def activity() -> list[str]:
        return [(thread / "schedstat").read_text() for thread in pool_threads()]

    def is_asleep() -> bool:
        before = activity()
        time.sleep(0.05)
        return activity() == before

    assert any(is_asleep() for _ in range(100))


def test_the_same_inputs_give_the_same_bytes_whatever_the_contention():
    inputs = [random(rows, 8) for rows in (7, 150, 401)]
    alone = onnxjit.ExecutionSession(square(), threads=1)
    session = onnxjit.ExecutionSession(square())
    expected = [alone.run(x)[0].tobytes() for x in inputs] * 40
    for callers in (1, 2, 16):
        with ThreadPoolExecutor(callers) as pool:
            assert list(pool.map(lambda x: session.run(x)[0].tobytes(), inputs * 40)) == expected


@pytest.mark.parametrize("runs", [600, pytest.param(60_000, marks=pytest.mark.full)])
def test_sixteen_threads_get_right_answers_or_typed_errors(runs):
    session = onnxjit.ExecutionSession(square(), max_run_memory="20M")
    cases = [square_case(rows) for rows in (0, 1, 9, 64, 130, 350)]
    tickets, tokens = itertools.count(), collections.deque(maxlen=16)
    start = threading.Barrier(16)

    def attempt(ticket: int) -> str:
        x, expected = cases[ticket % len(cases)]
        tokens.append(token := onnxjit.CancelToken())
        timeout = None
        match ticket % 13:
            case 0:
                x = x[:, :5]
            case 1:
                x = square_case(5000)[0]
            case 2:
                tokens[ticket % len(tokens)].cancel()
            case 3:
                timeout = ticket % 5 * 1e-5
            case 4:
                session.trim()
        if ticket == runs:
            session.close()
        np.testing.assert_array_equal(session.run(x, cancel=token, timeout=timeout)[0], expected)
        return "right"

    def call(_: int) -> set[str]:
        outcomes = set()
        start.wait()
        while "closed" not in outcomes:
            try:
                outcomes.add(attempt(next(tickets)))
            except onnxjit.Error as error:
                outcomes.add("closed" if "closed" in str(error) else type(error).__name__)
        return outcomes

    with ThreadPoolExecutor(16) as pool:
        outcomes = set().union(*pool.map(call, range(16)))
    assert outcomes == {"right", "InvalidInput", "RunError", "Cancelled", "closed"}
