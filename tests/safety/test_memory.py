"""Memory that runs out, and tensors of more than 2³¹ elements."""

import os
import re
import resource
from pathlib import Path

import numpy as np
import onnxjit
import pytest

from tests.bindings.programs import DIGITS
from tests.operators.support import BACKENDS, FORMS, in_form, node_model, run, text_model
from tests.safety.support import run_alone, square, square_case


def outcome_with_room(room: int, cache: bool) -> str:
    """Loads and runs in a child whose address space can grow by `room` bytes."""
    x = np.zeros((1, 1, 8, 8), np.float32)
    if (child := os.fork()) == 0:
        size = int(re.findall(r"VmSize:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024
        resource.setrlimit(resource.RLIMIT_AS, (size + room, resource.RLIM_INFINITY))
        code = 3
        try:
            onnxjit.ExecutionSession(DIGITS, cache=cache).run(x)
            code = 0
        except (onnxjit.Error, MemoryError):
            resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
            onnxjit.ExecutionSession(DIGITS, cache=cache).run(x)
            code = 1
        finally:
            os._exit(code)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return {0: "ran", 1: "refused"}.get(code, f"ended with {code} at {room}")


def starve(steps: int) -> None:
    rooms = [*range(0, 300_000_000, 300_000_000 // steps), 1_000_000, 4_000_000, 1_000_000_000]
    print(sorted({outcome_with_room(room, cache=False) for room in rooms}))


@pytest.mark.unsanitized
@pytest.mark.parametrize("steps", [4, pytest.param(160, marks=pytest.mark.full)])
def test_a_load_without_memory_is_an_error_and_the_next_one_works(steps):
    assert run_alone(starve, steps) == "['ran', 'refused']\n"


def run_without_memory() -> None:
    session = onnxjit.ExecutionSession(square(), max_run_memory="1T")
    resource.setrlimit(resource.RLIMIT_AS, (2**35, resource.RLIM_INFINITY))
    with pytest.raises(onnxjit.RunError, match="cannot allocate"):
        session.run(square_case(100_000)[0])
    x, expected = square_case(200)
    np.testing.assert_array_equal(session.run(x)[0], expected)


@pytest.mark.unsanitized
def test_a_run_without_memory_is_an_error_and_the_next_one_works():
    run_alone(run_without_memory)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("size", [2**32, 2**48, 2**62, -1])
def test_a_size_that_overflows_is_an_error(size, backend):
    model = text_model("g (float[1] x, int64[3] shape) => (y) { y = Expand(x, shape) }")
    with pytest.raises((onnxjit.RunError, onnxjit.InvalidInput)):
        run(model, {"x": np.float32([1]), "shape": np.int64([size, size, 2])}, backend)


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_empty_tensor_takes_no_work_however_long_its_other_axes(backend):
    model = text_model(
        "g (int8[a, b, c] x) => (y) { t = Transpose<perm = [1, 0, 2]>(x) y = Abs(t) }"
    )
    (y,) = run(model, {"x": np.zeros((2**30, 2**31, 0), np.int8)}, backend)
    assert y.shape == (2**31, 2**30, 0)
    model = text_model("g (float[a, b] x) => (y) <int64 axis = {0}> { y = CumSum(x, axis) }")
    assert run(model, {"x": np.zeros((2**45, 0), np.float32)}, backend)[0].shape == (2**45, 0)


ROWS, COLUMNS = 2**16 + 2, 2**16
FAR = (ROWS - 1, COLUMNS - 3)


@pytest.fixture
def vast() -> np.ndarray:
    """Over 2³² elements, all zero but one. Only the pages that are written take memory."""
    x = np.zeros((ROWS, COLUMNS), np.uint8)
    x[FAR] = 7
    return x


# Each gives the far element, or its place. These read just a few pages.
PICKS = {
    "row = Gather(x, last)  y = ReduceMax(row)": [7],
    "flat = Reshape(x, any)  y = Gather(flat, place)": 7,
    "y = GatherND(x, far)": 7,
    "t = Transpose(x)  y = Slice(t, turned, ends)": [[7], [0], [0]],
}
SWEEPS = {
    "y = ReduceMax(x)": [[7]],
    "flat = Reshape(x, any)  y = ArgMax(flat)": [FAR[0] * COLUMNS + FAR[1]],
    "y = NonZero(x)": [[FAR[0]], [FAR[1]]],
    "twice = Add(x, x)  places = NonZero(twice)  y = Transpose(places)": [FAR],
    "t = Transpose(x)  y = NonZero(t)": [[FAR[1]], [FAR[0]]],
    "row = Gather(x, final)  t = Transpose(row)  p = MatMulInteger(x, t)  y = ArgMax(p)": [
        [FAR[0]]
    ],
    "image = Unsqueeze(x, front)  p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(image)"
    "  y = NonZero(p)": [[0], [0], [FAR[0] // 2], [FAR[1] // 2]],
}
CONSTANTS = f"""int64 last = {{{FAR[0]}}}, int64 place = {{{FAR[0] * COLUMNS + FAR[1]}}},
    int64[1] any = {{-1}}, int64[1] final = {{{FAR[0]}}}, int64[2] front = {{0, 1}},
    int64[2] far = {{{FAR[0]}, {FAR[1]}}}, int64[2] turned = {{{FAR[1]}, {FAR[0]}}},
    int64[2] ends = {{{COLUMNS}, {ROWS}}}"""


@pytest.mark.parametrize("shape", [f"{ROWS}, {COLUMNS}", "rows, columns"])
@pytest.mark.parametrize(
    "body", [*PICKS, *(pytest.param(body, marks=pytest.mark.full) for body in SWEEPS)]
)
def test_indices_past_32_bits(body, shape, vast):
    model = text_model(f"g (uint8[{shape}] x) => (y) <{CONSTANTS}> {{ {body} }}")
    np.testing.assert_array_equal(run(model, {"x": vast})[0], (PICKS | SWEEPS)[body])


@pytest.mark.parametrize("step", [2**31, 2**32 - 1, -(2**31) - 1, 2**63 - 1])
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_slice_with_a_step_past_31_bits(step, backend, vast):
    start = (FAR[0] * COLUMNS + FAR[1]) % abs(step) if step > 0 else FAR[0] * COLUMNS + FAR[1]
    end = 2**63 - 1 if step > 0 else -(2**63)
    lists = {"start": start, "end": end, "axis": 0, "step": step}
    constants = ", ".join(f"int64[1] {name} = {{{number}}}" for name, number in lists.items())
    model = text_model(
        f"g (uint8[n] x) => (y) <{constants}> {{ y = Slice(x, start, end, axis, step) }}"
    )
    (y,) = run(model, {"x": vast.ravel()}, backend)
    assert 7 in y
    np.testing.assert_array_equal(y, vast.ravel()[start::step])


@pytest.mark.parametrize(
    ("start", "limit", "step"),
    [(0, 5, 2**63 - 1), (0, 2**63 - 1, 2**62), (2**63 - 1, -(2**63), 1), (5, -(2**63), -(2**63))],
)
@pytest.mark.parametrize("form", FORMS)
def test_a_range_at_the_limits_of_int64(start, limit, step, form):
    model, feed = node_model("Range", *(np.array(number) for number in (start, limit, step)))
    assert run(*in_form(model, feed, form))[0].tolist() == list(range(start, limit, step))


def test_an_empty_result_whose_size_overflows():
    model = text_model("g (int8[a, b] x, int64[2] repeats) => (y) { y = Tile(x, repeats) }")
    with pytest.raises(onnxjit.RunError, match="overflows"):
        run(model, {"x": np.zeros((2**40, 0), np.int8), "repeats": np.int64([2**40, 1])})
