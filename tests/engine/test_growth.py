"""A KV cache grows in place on every back end, in the state's memory or in the caller's."""

import numpy as np
import onnxjit
import pytest
from onnxjit import ort

from tests.engine.test_state import HEADS, PAST, PRESENT, SIZE, TIES, Oracle, decoder, tokens
from tests.operators.support import assert_same, onnx_runtime, random, text_model

NEW = f"float[batch, length, {HEADS * SIZE}]"
GROUPED = text_model(
    f"""g ({NEW} x, int32[batch] lasts, int32 total, int64 late, {PAST} "past.key",
           {PAST} "past.value")
        => (float[length, {HEADS * SIZE}] row, {PRESENT} "present.key",
            {PRESENT} "present.value") {{
        v = Neg(x)
        y, "present.key", "present.value" = com.microsoft.GroupQueryAttention
            <num_heads = {HEADS}, kv_num_heads = {HEADS}>
            (x, x, v, "past.key", "past.value", lasts, total)
        row = Gather(y, late)
    }}"""
)


def grouped_feed(length, totals, late=0):
    x = random(len(totals), length, HEADS * SIZE, high=1 + max(totals) % 5)
    sizes = {"lasts": np.int32(totals) - 1, "total": np.array(max(totals), np.int32)}
    return sizes | {"x": x, "late": np.array(late)}


def growths(steps):
    return [step.plan for step in steps if step.name == "grow"]


@pytest.mark.parametrize(
    "options",
    [{}, {"disabled_ops": "Softmax"}, {"backend": "opencl"}],
    ids=["cpu", "a node on the interpreter", "opencl"],
)
def test_a_step_writes_only_what_is_new(options):
    session = onnxjit.ExecutionSession(decoder(), **options)
    state, oracle = session.create_state(TIES), Oracle(decoder())
    for length in (5, 1, 1, 40, 1):
        oracle.check(session, state, tokens(length))
    steps = session.profile(tokens(1), state=state)
    assert growths(steps) == ["in place"] * 2
    moved = [step.result for step in steps if step.name in ("upload", "download")]
    assert not [result for result in moved if f"[2, {HEADS}, " in result]


def test_every_layer_grows_if_the_head_size_is_symbolic():
    """The first layer checks that size, so the second sees its input with a number in its place."""
    model = text_model(
        """g (float[n, 4] x, float[p, size] a, float[p, size] b) => (c, d) {
            c = Concat<axis = 0>(a, x)
            d = Concat<axis = 0>(b, x)
        }"""
    )
    feed = {"x": random(1, 4), "a": random(3, 4), "b": -random(3, 4)}
    session = onnxjit.ExecutionSession(model)
    assert_same(session.run(feed), onnx_runtime(model, feed), 0, 0)
    assert len(growths(session.profile(feed))) == 2
    state = session.create_state({"c": "a", "d": "b"})
    session.run({"x": feed["x"], "a": random(0, 7), "b": random(0, 7)}, state=state)
    for _ in range(3):
        session.run({"x": feed["x"]}, state=state)
    assert_same([state["b"]], [np.tile(feed["x"], (4, 1))], 0, 0)


def test_a_cache_grows_under_an_if():
    model = text_model(
        """g (float[n, 4] x, float[before, 4] past, bool cached)
            => (float[4] y, float[m, 4] present)
            <int64[1] axes = {0}> {
            y, present = If(cached) <
                then_branch = a () => (float[4] sum, float[m, 4] all) {
                    all = Concat<axis = 0>(past, x)
                    sum = ReduceSum<keepdims = 0>(all, axes)
                },
                else_branch = b () => (float[4] first, float[m, 4] new) {
                    new = Identity(x)
                    first = ReduceSum<keepdims = 0>(x, axes)
                }>
        }"""
    )
    session = onnxjit.ExecutionSession(model)
    state, past = session.create_state({"present": "past"}), np.zeros((0, 4), np.float32)
    for rows, cached in ((3, False), (1, True), (2, True), (50, True), (2, False), (1, True)):
        feed = {"x": random(rows, 4), "cached": np.array(cached)}
        y, past = onnx_runtime(model, feed | {"past": past})
        assert_same([*session.run(feed, state=state), state["past"]], [y, past], 1e-5, 1e-5)
    assert growths(session.profile(feed, state=state)) == ["in place"]


def test_a_padded_cache_grows_in_place_and_a_failed_run_restores_it():
    session = onnxjit.ExecutionSession(GROUPED)
    state = session.create_state(TIES)
    session.run(grouped_feed(6, [6, 3]), state=state)
    assert growths(session.profile(grouped_feed(1, [7, 4]), state=state)) == ["in place"] * 2
    before = dict(state)
    with pytest.raises(onnxjit.RunError):
        session.run(grouped_feed(1, [8, 5], late=2), state=state)
    assert_same(dict(state), before, 0, 0)
    feed = grouped_feed(1, [8, 5], late=1)
    assert_same(
        session.run(feed, state=state), onnx_runtime(GROUPED, feed | before)[:1], 1e-3, 1e-4
    )


@pytest.mark.parametrize("through", ["out", "a binding"])
def test_past_and_present_may_be_one_buffer_of_the_caller(through):
    import onnxruntime

    def bound(module):
        session = module.InferenceSession(GROUPED.SerializeToString())

        def run(feed, caches):
            binding = session.io_binding()
            for name, value in feed.items():
                binding.bind_cpu_input(name, value)
            binding.bind_output("row")
            for part, cache in caches.items():
                value = module.OrtValue.ortvalue_from_numpy(cache)
                binding.bind_ortvalue_input(f"past.{part}", value)
                binding.bind_ortvalue_output(f"present.{part}", value)
            session.run_with_iobinding(binding)
            return binding.copy_outputs_to_cpu()[0]

        return run

    session = onnxjit.ExecutionSession(GROUPED)

    def with_out(feed, caches):
        pasts = {f"past.{part}": cache for part, cache in caches.items()}
        out = {f"present.{part}": cache for part, cache in caches.items()}
        return session.run(feed | pasts, out=out)[0]

    runs = with_out if through == "out" else bound(ort), bound(onnxruntime)
    shape = (1, HEADS, 20, SIZE)
    caches = [{part: np.zeros(shape, np.float32) for part in ("key", "value")} for _ in runs]
    for length, total in ((5, 5), (1, 6), (3, 9), (1, 10)):
        feed = grouped_feed(length, [total])
        ours, theirs = ([run(feed, own), own] for run, own in zip(runs, caches, strict=True))
        assert_same(ours, theirs, 1e-3, 1e-4)


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_a_long_buffer_gets_zeros_after_its_rows_in_use_unless_it_is_updated_in_place(backend):
    session = onnxjit.ExecutionSession(GROUPED, backend=backend)
    key, value = random(2, 2, HEADS, 300, SIZE)
    feed = grouped_feed(1, [9, 5]) | {"past.key": key, "past.value": value}
    expected = onnx_runtime(GROUPED, feed)
    assert_same(session.run(feed), expected, 1e-3, 1e-4)

    if backend == "cpu":
        key[:, :, 9:] = value[:, :, 9:] = np.nan
        row, *_ = session.run(feed, out={"present.key": key, "present.value": value})
        assert np.isnan([key[:, :, 9:], value[:, :, 9:]]).all()
        in_use = [row, key[:, :, :9], value[:, :, :9]]
        assert_same(in_use, [expected[0], *(each[:, :, :9] for each in expected[1:])], 1e-3, 1e-4)


def test_any_other_overlap_of_an_input_and_an_output_is_refused():
    session = onnxjit.ExecutionSession(GROUPED)
    key, value = np.zeros((2, 1, HEADS, 20, SIZE), np.float32)
    feed = grouped_feed(1, [1]) | {"past.key": key, "past.value": value}
    with pytest.raises(onnxjit.InvalidInput, match="overlaps an input"):
        session.run(feed, out={"present.key": value})


@pytest.mark.parametrize("axis", [0, 1, 5], ids=["a variant", "another", "a failure"])
def test_a_buffer_is_updated_once_by_a_run_that_restarts_and_not_by_one_that_fails(axis):
    model = text_model(
        """g (float[3, 2] past, float[1, 2] x, int64[1] axes, bool sums) => (float[3, 2] present, y)
            <int64[1] zero = {0}, int64[1] two = {2}, int64[1] three = {3}> {
            head = Slice(past, zero, two)
            tail = Slice(past, two, three)
            added = Add(tail, x)
            present = Concat<axis = 0>(head, added)
            y = If(sums) <then_branch = a () => (u) { u = ReduceSum(present, axes) },
                          else_branch = b () => (v) { v = Neg(present) }>
        }"""
    )
    session, buffer = onnxjit.ExecutionSession(model), random(3, 2)
    feed = {"past": buffer, "x": random(1, 2), "axes": np.int64([axis]), "sums": np.array(True)}
    if axis < 2:
        expected = onnx_runtime(model, feed)
        assert_same(session.run(feed, out={"present": buffer}), expected, 1e-6, 1e-6)
    else:
        with pytest.raises(onnxjit.Error):
            session.run(feed, out={"present": buffer})
        assert_same(buffer, random(3, 2), 0, 0)


def test_an_output_that_is_not_tied_gets_no_spare_capacity():
    model = text_model("""g (float[n, 100000] a, float[1] h) => (y, float[1] next) {
        y = Concat<axis = 0>(a, a)
        next = Neg(h)
    }""")
    session, a = onnxjit.ExecutionSession(model, max_run_memory="4M"), random(1, 100000)
    assert_same(
        session.run(a, state=session.create_state({"next": "h"})), [np.vstack([a, a])], 0, 0
    )
