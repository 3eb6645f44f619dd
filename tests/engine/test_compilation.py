"""What is compiled, and when."""

import re

import numpy as np
import onnx
import onnxjit
import pytest

from tests.operators.support import (
    BACKENDS,
    assert_same,
    random,
    reference,
    text_model,
    with_weights,
)


def dense_layers(count: int) -> onnx.ModelProto:
    nodes = " ".join(f"p{i} = MatMul(x{i}, w{i}) x{i + 1} = Tanh(p{i})" for i in range(count))
    weights = {f"w{i}": random(32, 32) / (i + 4) for i in range(count)}
    return with_weights(f"g (float[n, 32] x0) => (x{count}) {{ {nodes} }}", **weights)


def bert_layer() -> onnx.ModelProto:
    """Embeddings and attention, with their shapes worked out as PyTorch's exporter does it."""
    graph = """g (int64[batch, length] ids, int64[batch, length] mask) => (y)
        <int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] second = {1},
         int64[1] rest = {-1}, int64[1] width = {8}, int64[1] hidden = {24}, int64[2] both = {1, 2},
         float lowest = {-10000}>
    {
        sizes = Shape(ids)
        b = Gather(sizes, zero)  b1 = Unsqueeze(b, first)
        s = Gather(sizes, one)   s1 = Unsqueeze(s, first)
        positions = Slice(all_positions, first, s1, second)
        word = Gather(words, ids)
        place = Gather(places, positions)
        x = Add(word, place)

        wanted = Concat<axis = 0>(b1, second, s1, s1)
        rank = Shape(wanted)
        ones = ConstantOfShape<value = int64[1] {1}>(rank)
        minus_ones = Mul(ones, rest)
        is_kept = Equal(wanted, minus_ones)
        target = Where(is_kept, ones, wanted)
        mask4 = Unsqueeze(mask, both)
        square = Expand(mask4, target)
        is_masked = Equal(square, zero)
        masked = Cast<to = 1>(is_masked)
        bias = Mul(masked, lowest)

        x_sizes = Shape(x)
        xb = Gather(x_sizes, zero)  xb1 = Unsqueeze(xb, first)
        xs = Gather(x_sizes, one)   xs1 = Unsqueeze(xs, first)
        by_head = Concat<axis = 0>(xb1, xs1, rest, width)
        split = Reshape(x, by_head)
        q = Transpose<perm = [0, 2, 1, 3]>(split)
        k = Transpose<perm = [0, 2, 3, 1]>(split)
        scores = MatMul(q, k)
        biased = Add(scores, bias)
        weights = Softmax(biased)
        context = MatMul(weights, q)
        by_token = Transpose<perm = [0, 2, 1, 3]>(context)
        joined = Concat<axis = 0>(b1, s1, hidden)
        y = Reshape(by_token, joined)
    }"""
    return with_weights(
        graph,
        all_positions=np.arange(512)[None],
        words=random(50, 24) / 4,
        places=random(512, 24) / 4,
    )


def test_equal_kernels_compile_once():
    few, many = (onnxjit.ExecutionSession(dense_layers(n), cache=False) for n in (2, 12))
    assert many.stats.kernels_compiled == few.stats.kernels_compiled > 0
    feed = {"x0": random(5, 32)}
    assert_same(many.run(feed), reference(dense_layers(12), feed), 1e-4, 1e-6)


def test_the_environment_chooses_the_interpreter_which_compiles_nothing(monkeypatch):
    monkeypatch.setenv("ONNXJIT_BACKEND", "interpreter")
    model = text_model("g (float[2, 3] x, int64[1] axes) => (y) { y = ReduceSum(x, axes) }")
    session = onnxjit.ExecutionSession(model, cache=False)
    for axis in (0, 1):
        expected = random(2, 3).sum(axis, keepdims=True)
        assert_same(session.run([random(2, 3), [axis]]), [expected], 1e-6, 1e-6)
    assert (session.backend, session.stats.kernels_compiled) == ("interpreter", 0)
    assert onnxjit.ExecutionSession(model, backend="cpu").backend == "cpu"


def test_shape_arithmetic_leaves_only_the_symbols_of_the_inputs():
    program = onnxjit.dump(bert_layer(), "program")
    assert program.startswith("symbols: batch, length\n")
    assert re.search(r"float32\[batch, (3, length|length, 3), ", program)
    assert not re.search(r"\bread\b", program)


def test_a_size_that_is_fed_is_read_back():
    model = text_model("g (float[n] x, int64[2] shape) => (y) { y = Reshape(x, shape) }")
    assert re.search(r"\bread\b", onnxjit.dump(model, "program"))


def test_one_compilation_serves_every_batch_and_length():
    model = bert_layer()
    session = onnxjit.ExecutionSession(model, cache=False)
    compiled = session.stats.kernels_compiled
    for shape in [(1, 1), (32, 1), (3, 17), (1, 512), (2, 64)]:
        ids = random(*shape, dtype=np.int64, low=0, high=50)
        feed = {"ids": ids, "mask": (ids >= np.minimum(ids[:, :1], 10)).astype(np.int64)}
        assert_same(session.run(feed), reference(model, feed), 1e-4, 1e-5)
    assert (session.stats.kernels_compiled, session.stats.variants) == (compiled, 0)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "nodes",
    [
        "found = NonZero(x)  real = Cast<to = 1>(found)  t = Transpose(real)  y = MatMul(t, real)",
        """rows = SplitToSequence(x)  more = SequenceInsert(rows, x)
           all = ConcatFromSequence<axis = 0>(more)  y = Neg(all)""",
        """rows = Shape<end = 1>(x)  trips = Squeeze(rows)  go = Constant<value = bool {1}>()
           y = Loop(trips, go, x) <body = b (int64 i, bool c, float[?, ?] v) => (c, w) {
               u = Neg(v)  w = Concat<axis = 1>(v, u)
           }>""",
    ],
    ids=["NonZero", "sequence", "growing Loop"],
)
def test_sizes_that_depend_on_data_compile_nothing_after_the_load(nodes, backend):
    model = text_model(f"g (float[n, 5] x) => (y) {{ {nodes} }}")
    session = onnxjit.ExecutionSession(model, backend=backend, cache=False)
    compiled = session.stats.kernels_compiled
    for x in (np.trunc(random(3, 5)), np.zeros((1, 5), np.float32), np.trunc(random(7, 5))):
        assert_same(session.run([x]), reference(model, {"x": x}), 0, 0)
    assert (session.stats.kernels_compiled, session.stats.variants) == (compiled, 0)
