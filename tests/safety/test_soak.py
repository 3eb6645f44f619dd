"""What a process holds stays flat, however long it serves."""

import contextlib
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxjit
import pytest

from tests.bindings.programs import output_of
from tests.bindings.small_models import parse
from tests.safety.support import Holdings, run_alone, square, square_case

pytestmark = pytest.mark.unsanitized

# What allocators may take and keep. In a full run, that is two bytes for each run of a million.
SLACK_BYTES = 2_000_000
SLACK_MAPPINGS = 4


@pytest.fixture(autouse=True)
def one_malloc_arena(monkeypatch):
    """Else a worker's arena grows by 2 MB when it first gets a kernel to compile, at any time."""
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")


def runs() -> Callable[[int], None]:
    session = onnxjit.ExecutionSession(parse("lookup"))
    good, bad = np.int64([0, 2]), np.int64([9])

    def step(number: int) -> None:
        with contextlib.suppress(onnxjit.RunError):
            session.run(good if number % 16 else bad)

    return step


def shapes() -> Callable[[int], None]:
    session, generator = onnxjit.ExecutionSession(square()), np.random.default_rng(0)
    session.run(square_case(400)[0])
    return lambda _: session.run(square_case(generator.integers(400))[0])


def cycles() -> Callable[[int], None]:
    """One load in ten compiles, and one is refused."""
    model, unknown = (parse(name).SerializeToString() for name in ("lookup", "unknown"))

    def step(number: int) -> None:
        with contextlib.suppress(onnxjit.Unsupported):
            source = unknown if number % 10 == 1 else model
            with onnxjit.ExecutionSession(source, cache=number % 10 > 0) as session:
                session.run([[1]])

    return step


def soak(workload: str, count: int) -> None:
    step = globals()[workload]()
    for number in range(count // 5):
        step(number)
    before = Holdings.now()
    for number in range(count):
        step(number)
    assert_flat(before, Holdings.now())


def assert_flat(before: Holdings, after: Holdings) -> None:
    print(before, after)
    assert after.memory <= before.memory + SLACK_BYTES
    assert after.mappings <= before.mappings + SLACK_MAPPINGS
    assert after[2:] == before[2:]


@pytest.mark.parametrize(
    ("workload", "count"),
    [
        ("runs", 50_000),
        ("shapes", 500),
        ("cycles", 100),
        pytest.param("runs", 1_000_000, marks=pytest.mark.full),
        pytest.param("shapes", 10_000, marks=pytest.mark.full),
        pytest.param("cycles", 2000, marks=pytest.mark.full),
    ],
)
def test_holdings_stay_flat(workload, count):
    print(run_alone(soak, workload, count))


# The JVM's own holdings then stay as they are at the start.
STEADY_JVM = ("-Xms24m", "-Xmx24m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC", "-Xint")


@pytest.mark.parametrize(
    ("workload", "count"),
    [
        ("cycles", 100),
        pytest.param("runs", 1_000_000, marks=pytest.mark.full),
        pytest.param("cycles", 2000, marks=pytest.mark.full),
    ],
)
def test_holdings_stay_flat_in_a_jvm(workload, count, built_jar, small_models, tmp_path):
    output_of("javac", "-cp", built_jar, "-d", tmp_path, Path(__file__).with_name("Soak.java"))
    command = ["java", *STEADY_JVM, f"-Donnxjit.native.dir={tmp_path}"]
    command += ["-cp", f"{built_jar}:{tmp_path}", "Soak", small_models / "lookup.onnx"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    holdings = []
    with subprocess.Popen([*command, workload, str(count)], **pipes) as jvm:
        for _ in jvm.stdout:
            holdings.append(Holdings.now(jvm.pid))
            jvm.stdin.write(b"x")
    assert jvm.returncode == 0
    assert_flat(*holdings)
