"""Control flow and containers, beyond what ONNX's suite covers."""

import numpy as np
import pytest

from tests.operators.support import (
    BACKENDS,
    assert_same,
    check,
    check_fails,
    random,
    run,
    text_model,
)

SUM = "body = b (s, x) => (t, y) { t = Add(s, x)  y = Identity(t) }"


@pytest.mark.parametrize("opset", [9, 11, 21])
@pytest.mark.parametrize("length", [0, 1, 4])
def test_scan_along_other_axes_and_backwards(opset, length):
    model = text_model(
        f"""g (float[3] start, float[3, {length}] xs) => (last, ys) {{
            last, ys = Scan <num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [1],
                scan_input_directions = [1], scan_output_directions = [1], {SUM}> (start, xs) }}""",
        opset,
    )
    start, xs = random(3), random(3, length)
    ys = start[:, None] + xs[:, ::-1].cumsum(1)[:, ::-1]
    check(model, {"start": start, "xs": xs}, [start + xs.sum(1), ys])


def test_scan_8_has_a_batch_with_lengths():
    model = text_model(
        f"""g (int64[3] lengths, float[3, 2] start, float[3, 4, 2] xs) => (last, ys) {{
            last, ys = Scan <num_scan_inputs = 1, directions = [1], {SUM}> (
                lengths, start, xs) }}""",
        opset=8,
    )
    feed = {"lengths": np.array([4, 1, 2]), "start": random(3, 2), "xs": random(3, 4, 2)}
    ys = np.zeros((3, 4, 2), np.float32)
    for item, length in enumerate(feed["lengths"]):
        ys[item, :length] = feed["start"][item] + feed["xs"][item, :length][::-1].cumsum(0)
    check(model, feed, [ys[[0, 1, 2], feed["lengths"] - 1], ys])
    check_fails(model, {**feed, "lengths": np.array([5, 1, 2])}, "a length must be from 0 to 4")


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("opset", [8, 21])
def test_scan_delays_complex_numbers(dtype, opset):
    options = "directions = [1]" if opset == 8 else "scan_input_axes = [1], scan_output_axes = [1]"
    lengths = '"", ' if opset == 8 else ""
    model = text_model(
        f"""g ({dtype}[2] start, {dtype}[2, 3] xs) => (last, ys) {{
            last, ys = Scan <num_scan_inputs = 1, {options},
                body = b (s, x) => (t, y) {{ t = Identity(x)  y = Identity(s) }}>
                ({lengths}start, xs) }}""",
        opset,
    )
    start, xs = ((random(*shape) - 1j * random(*shape)).astype(dtype) for shape in [(2,), (2, 3)])
    seen = np.column_stack([start, xs[:, ::-1] if opset == 8 else xs])
    check(model, {"start": start, "xs": xs}, [seen[:, -1], seen[:, :-1]])


def test_scanned_inputs_must_have_one_length():
    model = text_model("""g (float[2] a, float[3] b) => (c) {
        c = Scan <num_scan_inputs = 2, body = b (x, y) => (z) { z = Add(x, y) }> (a, b) }""")
    check_fails(model, {"a": random(2), "b": random(3)}, "the length of every")


@pytest.mark.parametrize("trips", [0, 3])
def test_a_carried_value_grows_by_one_from_outside(trips):
    model = text_model("""g (int64 n, float[2] x) => (y) {
        y = Loop(n, "", x) <body = b (i, go, rows) => (go, more) {
            more = Concat <axis = 0> (rows, x) }> }""")
    x = random(2)
    check(model, {"n": np.array(trips), "x": x}, np.tile(x, trips + 1))


@pytest.mark.parametrize("trips", [0, 3])
def test_values_that_a_loop_only_hands_on_are_read_from_outside(trips):
    model = text_model("""g (int64 n, float[1, 2] x, float[1, 2] bias) => (w2, y, bias2, biases)
            <float[2, 2] weights = {0, 2, 3, 0}> {
        w2, y, bias2, biases = Loop(n, "", weights, x, bias) <body = b (i, go, w, h, c)
                => (go, w, next, same, seen) {
            product = MatMul(h, w)
            next = Add(product, c)
            same = Identity(c)
            seen = Neg(c) }> }""")
    x, bias, weights = random(1, 2), random(1, 2), np.float32([[0, 2], [3, 0]])
    y = x
    for _ in range(trips):
        y = y @ weights + bias
    biases = np.tile(-bias, (trips, 1, 1))
    check(model, {"n": np.array(trips), "x": x, "bias": bias}, [weights, y, bias, biases])


def test_carried_values_that_change_places_are_not_fixed():
    model = text_model("""g (int64 n, float[2] a, float[2] b) => (c, d) {
        c, d = Loop(n, "", a, b) <body = f (i, go, x, y) => (go, y, x) {}> }""")
    a, b = random(2), random(2)
    check(model, {"n": np.array(3), "a": a, "b": b}, [b, a])


def test_a_loop_ends_on_its_condition_and_nests_a_branch():
    model = text_model("""g (int64 start) => (end, path) <bool go = {1}> {
        end, path = Loop("", go, start) <body = b (i, c, n) => (again, next, seen)
                <int64 one = {1}, int64 two = {2}, int64 three = {3}> {
            rest = Mod(n, two)
            odd = Equal(rest, one)
            next = If(odd) <then_branch = t () => (a) { m = Mul(n, three)  a = Add(m, one) },
                            else_branch = e () => (h) { h = Div(n, two) }>
            seen = Identity(next)
            again = Greater(next, one) }> }""")
    check(model, {"start": np.array(6)}, [np.array(1), np.array([3, 10, 5, 16, 8, 4, 2, 1])])


@pytest.mark.parametrize("condition", [True, False])
def test_branches_that_differ_in_rank(condition):
    model = text_model("""g (bool c, float[2, 3] x) => (y) {
        z = If(c) <then_branch = t () => (a) { a = Identity(x) },
                   else_branch = e () => (b) { b = ReduceSum <keepdims = 0> (x) }>
        y = Neg(z) }""")
    x = random(2, 3)
    check(model, {"c": np.array(condition), "x": x}, -(x if condition else x.sum()))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("count", [0, 3])
def test_sequence_map_over_tensors_of_many_sizes(backend, count):
    model = text_model("""g (seq(float[n]) xs, float k) => (seq(float[n]) ys) {
        ys = SequenceMap(xs, k) <body = b (float[n] x, float f) => (float[n] y) {
            y = Mul(x, f) }> }""")
    xs = [random(size) for size in range(count)]
    assert_same(run(model, {"xs": xs, "k": np.float32(2)}, backend), [[2 * x for x in xs]], 0, 0)


def test_a_position_outside_a_sequence_fails_the_run():
    model = text_model("""g (float[2] x, int64 i) => (y) {
        s = SequenceConstruct(x, x)  y = SequenceAt(s, i) }""")
    check_fails(model, {"x": random(2), "i": np.array(2)}, "outside a sequence of 2")
