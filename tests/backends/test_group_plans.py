"""Each plan of a device, against ONNX Runtime and under Oclgrind."""

import numpy as np
import onnx
import onnxjit
import pytest

from tests.backends.plan_cases import ARITHMETIC, COMBINATIONS, make
from tests.backends.support import cnn, images, in_new_process
from tests.operators.support import assert_same, onnx_runtime, random, with_weights

OCLGRIND = {
    "OCL_ICD_VENDORS": "/usr/lib/oclgrind/liboclgrind-rt-icd.so",
    "OCLGRIND_DATA_RACES": "1",
    "OCLGRIND_UNIFORM_WRITES": "1",
    "OCLGRIND_CHECK_API": "1",
}


def on_device(model, kernel="fma", **options):
    return onnxjit.ExecutionSession(
        model, "opencl", cache=False, flags=ARITHMETIC[kernel][0], **options
    )


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.full) for n in (1, 2, 3))])
@pytest.mark.parametrize(("name", "kernel"), COMBINATIONS)
def test_a_plan_is_right_and_repeats_its_bytes(name, kernel, seed):
    model, feeds, wanted = make(name, seed)
    session, steps = on_device(model, kernel), []
    for feed in feeds:
        outputs = session.run(feed)
        for actual, expected in zip(outputs, onnx_runtime(model, feed), strict=True):
            limit = (
                ARITHMETIC[kernel][1] * np.abs(expected).max() if expected.dtype.kind == "f" else 0
            )
            np.testing.assert_allclose(actual, expected, rtol=0, atol=limit)
        assert_same(session.run(feed), outputs, 0, 0)
        steps += session.profile(feed)
    assert {node.device for node in session.placement} == {"opencl"}
    assert [step.name for step in steps if step.flops and ":" not in step.name] == []
    assert [step.name for step in steps if step.name in ("smallest", "scatter")] == []
    plans = "\n".join(step.plan for step in steps)
    assert [plan for plan in wanted if plan not in plans] == []
    assert kernel == "fma" or kernel in plans


@pytest.mark.unsanitized
@pytest.mark.parametrize("is_whole", [False, pytest.param(True, marks=pytest.mark.full)])
@pytest.mark.parametrize(("name", "kernel"), COMBINATIONS)
def test_a_plan_neither_races_nor_strays(name, kernel, is_whole):
    """Unless it is whole, a simulation of products runs only their first and last groups."""
    script = """
from tests.backends.plan_cases import ARITHMETIC, make
model, feeds, _ = make(sys.argv[1])
session = onnxjit.ExecutionSession(model, "opencl", cache=False, flags=ARITHMETIC[sys.argv[2]][0])
for feed in feeds:
    session.run(feed)
print(session.backend, onnxjit.system_metadata().devices[-1].name)
"""
    is_quick = not is_whole and name not in (
        "grouped_attention",
        "recurrence",
        "sorting",
        "scatters",
    )
    variables = OCLGRIND | {"OCLGRIND_QUICK": str(int(is_quick))}
    assert in_new_process(script, name, kernel, **variables) == ("opencl Oclgrind Simulator", "")


@pytest.mark.parametrize("kernel", ARITHMETIC)
def test_infinities_and_nan_come_through(kernel):
    x, w = np.abs(random(9, 40)) + 0.1, np.abs(random(40, 16)) + 0.1
    x[0, 3], x[1, 5], x[2, 7] = np.inf, -np.inf, np.nan
    x[3, :2], w[9, 4], w[3, 5] = (np.inf, -np.inf), np.inf, 0
    x[4, 1] = np.uint32(0x7F800001).view(np.float32)  # Its top 19 bits are an infinity's.
    model = with_weights("g (float[9, 40] x, float[40, 16] w) => (y) { y = MatMul(x, w) }")
    with np.errstate(invalid="ignore"):
        expected = x.astype(np.float64) @ w
    (y,) = on_device(model, kernel).run([x, w])
    np.testing.assert_allclose(y, expected, rtol=ARITHMETIC[kernel][1])


def test_f16_is_stored_on_request_or_if_the_model_has_it():
    def program(model, **options):
        return onnxjit.dump(model, "program", backend="opencl", **options)

    assert "float16" not in program(cnn())
    assert "float16[n" in program(cnn(), precision="f16")
    session = onnxjit.ExecutionSession(cnn(), "opencl", precision="f16")
    assert_same(session.run(images()), onnx_runtime(cnn(), images()), 1e-2, 1e-3)

    graph = "g (float16[n, 32] x) => (y) { a = MatMul(x, w) y = MatMul(a, w) }"
    text = program(with_weights(graph, w=random(32, 32, dtype=np.float16)))
    assert "(float32 x float16 -> float32)" in text and ": float32[n, 32] = kernel" in text


def test_weights_that_overflow_f16_stay_as_they_are():
    w = random(32, 16) * 1e6
    model = with_weights("g (float[8, 32] x) => (y) { y = MatMul(x, w) }", w=w)
    (y,) = on_device(model, "mma_f16").run([random(8, 32)])
    np.testing.assert_allclose(y, random(8, 32) @ w, atol=3e-3 * np.abs(y).max())


def test_indices_widen_where_32_bits_do_not_suffice():
    model = with_weights("""g (int64 start, int64 limit) => (y) <int64 delta = {3000000000}> {
        y = Range(start, limit, delta)
    }""")
    session = on_device(model)
    for start, limit in [(1, 2), (-(10**10), 10**11)]:
        (y,) = session.run([np.array(start), np.array(limit)])
        np.testing.assert_array_equal(y, np.arange(start, limit, 3 * 10**9))
    assert session.backend == "opencl"


def test_a_fault_keeps_later_kernels_from_its_indices():
    model, feeds, _ = make("scatters")
    feed, session = dict(feeds[1]), on_device(model)
    feed["rows"] = feed["rows"] + 10**12
    with pytest.raises(onnxjit.RunError, match="out of range"):
        session.run(feed)
    assert_same(session.run(feeds[1]), onnx_runtime(model, feeds[1]), 1e-5, 1e-5)


def test_a_deadline_stops_a_recurrence_between_its_steps():
    model, feeds, _ = make("recurrence")
    session = on_device(model)
    session.run(feeds[1])
    with pytest.raises(onnxjit.Cancelled):
        session.run({"x": np.ones((300_000, 12, 6), np.float32)}, timeout=0.3)
    feed = {"x": random(3000, 2, 6)}
    assert_same(session.run(feed, timeout=100), session.run(feed), 0, 0)


def test_the_tuner_tries_a_devices_plans_and_keeps_them_apart(tmp_path):
    path, feed = tmp_path / "model.onnx", {"x": random(130, 256)}
    model = with_weights("g (float[130, 256] x) => (y) { y = MatMul(x, w) }", w=random(256, 64))
    onnx.save(model, path)
    options = {"cache_dir": tmp_path, "backend": "opencl"}

    def plans(**more):
        session = onnxjit.ExecutionSession(path, **options, **more)
        assert_same(session.run(feed), onnx_runtime(model, feed), 1e-4, 1e-4)
        return [step.plan for step in session.profile(feed)]

    result = onnxjit.tune(path, feed, seconds=60, **options)
    assert result.tried >= 6 and result.rejected == 0
    onnxjit.tune(path, feed, seconds=1, cache_dir=tmp_path)
    assert (plans() != plans(tuned=False)) == (result.changed > 0)
