"""Asynchronous runs, and the counts that a service exports."""

import asyncio

import numpy as np
import onnxjit
import pytest

from tests.bindings.small_models import parse

pytestmark = pytest.mark.threaded

FOREVER = np.int64(2**62)


async def until(condition):
    while not condition():
        await asyncio.sleep(0.001)


def test_runs_and_errors_are_counted():
    session = onnxjit.ExecutionSession(parse("lookup"))
    session.run(np.int64([1]))
    with pytest.raises(onnxjit.RunError):
        session.run(np.int64([3]))
    stats = session.stats
    assert (stats.runs, stats.errors, stats.runs_in_flight, stats.runs_queued) == (2, 1, 0, 0)
    assert stats.run_seconds > 0


def test_many_tasks_get_their_own_results_and_errors():
    session = onnxjit.ExecutionSession(parse("lookup"))

    async def serve():
        runs = (session.run_async({"index": np.int64([i % 4])}) for i in range(200))
        return await asyncio.gather(*runs, return_exceptions=True)

    results = asyncio.run(serve())
    assert [results[i][0].item() for i in (0, 1, 198)] == [10, 20, 30]
    assert all(isinstance(result, onnxjit.RunError) for result in results[3::4])
    assert (session.stats.runs, session.stats.errors) == (200, 50)


def test_a_full_queue_refuses_and_cancelled_tasks_leave_it():
    session = onnxjit.ExecutionSession(parse("spin"), max_queued_runs=300)

    async def serve():
        tasks = [asyncio.create_task(session.run_async(FOREVER)) for _ in range(300)]
        await until(lambda: session.stats.runs_in_flight + session.stats.runs_queued == 300)
        assert session.stats.runs_queued > 0
        with pytest.raises(onnxjit.Overloaded, match="max-queued-runs is 300"):
            await session.run_async(FOREVER)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        assert all(task.cancelled() for task in tasks)
        assert session.stats.runs_in_flight == session.stats.runs_queued == 0
        assert await session.run_async(np.int64(1)) == [1]

    asyncio.run(serve())


def test_a_timeout_stops_an_asynchronous_run():
    session = onnxjit.ExecutionSession(parse("spin"))
    with pytest.raises(onnxjit.Cancelled):
        asyncio.run(session.run_async(FOREVER, timeout=0.01))
    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(session.run_async(FOREVER), 0.01))
    assert session.stats.runs_in_flight == 0
