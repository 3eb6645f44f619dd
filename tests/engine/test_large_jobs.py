"""What a job costs at ten times its usual size, in bytes and kernels."""

import numpy as np
import onnxjit
import pytest

from tests.operators.support import assert_same, onnx_runtime, random, text_model
from tests.safety.support import Holdings, run_alone


@pytest.mark.parametrize(("tokens", "width"), [(8000, 16), ("n", 16), ("n", 4)])
@pytest.mark.parametrize("heads", ["", "1, ", "1, 1, ", "1, 2, "])
def test_attention_never_holds_all_its_scores(heads, tokens, width):
    rank = heads.count(",") + 2
    model = text_model(f"""g (float[{heads}{tokens}, {width}] x) => (y) {{
        keys = Transpose<perm = {[*range(rank - 2), rank - 1, rank - 2]}>(x)
        scores = MatMul(x, keys)  shares = Softmax(scores)  y = MatMul(shares, x)
    }}""")
    x = random(*map(int, heads.split(",")[:-1]), 8000, width)
    session = onnxjit.ExecutionSession(model, threads=1)
    (y,) = session.run([x])
    assert session.stats.workspace_bytes < 10_000_000
    shares = np.exp(x[..., -9:, :].astype(np.float64) @ x.swapaxes(-1, -2))
    np.testing.assert_allclose(y[..., -9:, :], shares @ x / shares.sum(-1)[..., None], atol=1e-4)


def columns_by_split(count):
    names = ", ".join(f"y{i}" for i in range(count))
    split = f"Split<axis = 1, num_outputs = {count}>(x)"
    return f"g (float[n, {count}] x) => ({names}) {{ {names} = {split} }}"


def columns_by_gather(count):
    names = ", ".join(f"y{i}" for i in range(count))
    nodes = " ".join(
        f"i{i} = Constant<value_int = {i}>()  y{i} = Gather<axis = 1>(x, i{i})"
        for i in range(count)
    )
    return f"g (float[n, {count}] x) => ({names}) {{ {nodes} }}"


def unrolled_recurrence(count):
    steps = " ".join(
        f"""i{i} = Constant<value_ints = [{i}]>()  x{i} = Gather<axis = 1>(x, i{i})
        p{i} = MatMul(h{i}, w)  s{i} = Add(p{i}, x{i})  h{i + 1} = Tanh(s{i})"""
        for i in range(count)
    )
    return f"""g (float[n, {count}] x) => (h{count}) <float[1, 2] h0 = {{1, 2}},
        float[2, 2] w = {{0.1, 0.2, -0.3, 0.4}}> {{ {steps} }}"""


@pytest.mark.parametrize("graph_of", [columns_by_split, columns_by_gather, unrolled_recurrence])
def test_slices_of_one_tensor_share_their_kernels(graph_of):
    model, feed = text_model(graph_of(300)), {"x": random(5, 300)}
    session = onnxjit.ExecutionSession(model, cache=False)
    assert session.stats.kernels_compiled < 10
    assert_same(session.run(feed), onnx_runtime(model, feed), 1e-5, 1e-6)


def appender(kind, width):
    return text_model(f"""g ({kind}[n, {width}] x, {kind}[m, {width}] past) => (present, size) {{
        present = Concat<axis = 0>(past, x)  size = Size(present)
    }}""")


def hold_many_states():
    session = onnxjit.ExecutionSession(appender("float", 512))
    before = Holdings.now().memory
    states = [session.create_state({"present": "past"}) for _ in range(10_000)]
    for state in states:
        assert session.run(random(1, 512), state=state)[0] == 512
    assert Holdings.now().memory - before < 2 * 2048 * len(states)


@pytest.mark.unsanitized
def test_a_state_takes_little_more_memory_than_its_tensors():
    run_alone(hold_many_states)


def test_a_state_of_strings_keeps_them_all():
    session = onnxjit.ExecutionSession(appender("string", 1))
    state = session.create_state({"present": "past"})
    words = [[f"word {i % 3000}"] for i in range(4000)]
    for word in words:
        session.run(np.array([word], object), state=state)
    assert state["past"].tolist() == words
