"""State between runs gives what feeding the outputs back by hand gives on ONNX Runtime."""

import contextlib
import copy
import os
import threading

import numpy as np
import onnx
import onnxjit
import pytest
from onnx import numpy_helper
from onnxjit.cli import main

from tests.operators.support import BACKENDS, assert_same, onnx_runtime, random, text_model

HEADS, SIZE, VOCABULARY = 2, 16, 50
TIES = {"present.*": "past.*"}
PAST = f"float[batch, {HEADS}, before, {SIZE}]"
PRESENT = f"float[batch, {HEADS}, total, {SIZE}]"

SPELLINGS = {
    "by hand": """
        "present.key" = Concat<axis = 2>("past.key", k)
        "present.value" = Concat<axis = 2>("past.value", v)
        turned = Transpose<perm = [0, 1, 3, 2]>("present.key")
        scores = MatMul(q, turned)
        shares = Softmax(scores)
        y = MatMul(shares, "present.value")""",
    "operator": """
        y, "present.key", "present.value" = Attention(q, k, v, "", "past.key", "past.value")""",
}


def decoder(spelling="by hand"):
    """The index `late` is looked up after the keys and values have been appended."""
    projections = "".join(
        f"""{x}0 = MatMul(embedded, w{x})
            {x}1 = Reshape({x}0, split)
            {x} = Transpose<perm = [0, 2, 1, 3]>({x}1)
        """
        for x in "qkv"
    )
    model = text_model(
        f"""g (int64[batch, length] ids, int64 late, {PAST} "past.key", {PAST} "past.value")
            => (float[batch, length, {SIZE}] head, {PRESENT} "present.key",
                {PRESENT} "present.value") <int64[4] split = {{0, 0, {HEADS}, {SIZE}}}> {{
            embedded = Gather(table, ids)
            {projections} {SPELLINGS[spelling]}
            head = Gather<axis = 1>(y, late)
        }}""",
        opset=23,
    )
    width = HEADS * SIZE
    weights = {f"w{x}": random(width, width, high=2 + i) / 16 for i, x in enumerate("qkv")}
    for name, array in (weights | {"table": random(VOCABULARY, width)}).items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def tokens(length, batch=2, late=1):
    return {"ids": random(batch, length, dtype=np.int64, low=0, high=VOCABULARY), "late": late}


class Oracle:
    def __init__(self, model, batch=2):
        self.model = model
        self.past = dict.fromkeys(
            ("past.key", "past.value"), np.zeros((batch, HEADS, 0, SIZE), np.float32)
        )

    def check(self, session, state, feed):
        arrays = {name: np.asarray(value) for name, value in feed.items()}
        head, *present = onnx_runtime(self.model, self.past | arrays)
        self.past = dict(zip(self.past, present, strict=True))
        assert_same(session.run(feed, state=state), [head], 1e-4, 1e-5)
        assert_same([state[name] for name in self.past], present, 1e-4, 1e-5)


@pytest.fixture(scope="module")
def session():
    with onnxjit.ExecutionSession(decoder(), cache=False) as loaded:
        yield loaded


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_decoder_outgrows_its_buffers_several_times(backend, spelling):
    model = decoder(spelling)
    session = onnxjit.ExecutionSession(model, backend=backend, cache=False)
    state, oracle = session.create_state(TIES), Oracle(model)
    compiled = session.stats.kernels_compiled
    for length in (5, 1, 1, 2, 27, 1, 1, 3, 60, 1):
        oracle.check(session, state, tokens(length))
    assert session.stats.kernels_compiled == compiled
    assert [port.name for port in state.inputs] == ["ids", "late"]
    assert [port.name for port in state.outputs] == ["head"]


@pytest.mark.parametrize("padding", [0, 2])
def test_grouped_query_attention_keeps_its_cache(padding):
    """With padding, the second row's tokens overwrite what the first run left in the cache."""
    new = f"float[batch, length, {HEADS * SIZE}]"
    model = text_model(
        f"""g ({new} x, int32[batch] lasts, int32 total, {PAST} "past.key", {PAST} "past.value")
            => ({new} y, {PRESENT} "present.key", {PRESENT} "present.value") {{
            v = Neg(x)
            y, "present.key", "present.value" = com.microsoft.GroupQueryAttention
                <num_heads = {HEADS}, kv_num_heads = {HEADS}>
                (x, x, v, "past.key", "past.value", lasts, total)
        }}"""
    )
    session = onnxjit.ExecutionSession(model, cache=False)
    state, past, total = session.create_state(TIES), Oracle(model).past, 0
    for length in (5, *[1] * 40):
        total += length
        lasts = np.int32([total - 1, total - 1 - padding])
        feed = {"x": random(2, length, HEADS * SIZE, high=total), "lasts": lasts}
        feed |= {"total": np.array(total, np.int32)}
        y, *present = session.run(feed | past)
        assert_same(y[0], onnx_runtime(model, feed | past)[0][0], 1e-3, 1e-3)
        past = dict(zip(past, present, strict=True))
        assert_same([*session.run(feed, state=state), state["past.key"]], [y, present[0]], 0, 0)
    steps = session.profile(feed, state=state)
    assert [step.plan for step in steps if step.name == "grow"] == ["in place"] * 2


def builder_model(present_size):
    """As onnxruntime-genai's builder writes one: the mask's sum is the length of the cache."""
    past = f"float[batch, {HEADS}, before, kv_cache_dim]"
    present = f"float[batch, {HEADS}, total, {present_size}]"
    model = text_model(
        f"""g (int64[batch, length] input_ids, int64[batch, total] attention_mask,
               {past} "past_key_values.0.key", {past} "past_key_values.0.value")
            => (float[batch, length, {HEADS * SIZE}] y, {present} "present.0.key",
                {present} "present.0.value") <int64[1] axes = {{1}}, int64 one = {{1}}> {{
            x = Gather(table, input_ids)
            v = Neg(x)
            lengths = ReduceSum<keepdims = 0>(attention_mask, axes)
            wide_lasts = Sub(lengths, one)
            lasts = Cast<to = 6>(wide_lasts)
            shape = Shape(attention_mask)
            wide_total = Gather(shape, one)
            total = Cast<to = 6>(wide_total)
            y, "present.0.key", "present.0.value" = com.microsoft.GroupQueryAttention
                <num_heads = {HEADS}, kv_num_heads = {HEADS}>
                (x, x, v, "past_key_values.0.key", "past_key_values.0.value", lasts, total)
        }}"""
    )
    table = numpy_helper.from_array(random(VOCABULARY, HEADS * SIZE), "table")
    model.graph.initializer.append(table)
    return model


def step(ids, total):
    return {"input_ids": np.int64([ids]), "attention_mask": np.ones((1, total), np.int64)}


def without_a_cache(model, ids):
    empty = np.zeros((1, HEADS, 0, SIZE), np.float32)
    pasts = {f"past_key_values.0.{name}": empty for name in ("key", "value")}
    return onnx_runtime(model, step(ids, len(ids)) | pasts)[0]


@pytest.mark.parametrize("present_size", [SIZE, "kv_cache_dim"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_symbolic_head_size_is_found_and_a_shorter_mask_rewinds(backend, present_size):
    model = builder_model(present_size)
    session = onnxjit.ExecutionSession(model, backend=backend, cache=False)
    state = session.create_state({"present.*": "past_key_values.*"})
    text = []
    for kept, ids in ((0, [1, 2, 3, 4]), (4, [5]), (2, [9]), (3, [8]), (4, [7]), (5, [6])):
        text[kept:] = ids
        expected = without_a_cache(model, text)[:, kept:]
        assert_same(session.run(step(ids, len(text)), state=state), [expected], 1e-3, 1e-4)


@pytest.mark.parametrize("present_size", [SIZE, "kv_cache_dim"])
def test_the_command_runs_a_decoder_without_being_given_a_past(
    present_size, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    model = builder_model(present_size)
    onnx.save(model, "model.onnx")
    for seed in range(4):
        assert main(["run", "model.onnx", f"--seed={seed}"]) == 0
        assert f"present.0.key: float32[1, {HEADS}, 1, {SIZE}]" in capsys.readouterr().out
    np.savez("prompt.npz", **step([1, 2, 3], 3))
    assert main(["run", "model.onnx", "prompt.npz", "-o", "out.npz"]) == 0
    assert_same(np.load("out.npz")["y"], without_a_cache(model, [1, 2, 3]), 1e-3, 1e-4)


@pytest.mark.parametrize(
    ("body", "sums"),
    [
        ("both = Concat<axis = 0>(past, x)  present = Identity(x)", [[1, 2], [1, 2, 1, 2]]),
        ("both = Add(x, past)  present = Mul(both, two)", [[1, 2], [3, 6]]),
    ],
    ids=["window", "width"],
)
def test_a_lone_dynamic_dim_whose_output_is_fixed(body, sums):
    model = text_model(
        f"g (float[2] x, float[n] past) => (both, present) <float[2] two = {{2, 2}}> {{ {body} }}"
    )
    session = onnxjit.ExecutionSession(model, cache=False)
    state = session.create_state({"present": "past"})
    assert [session.run(np.float32([1, 2]), state=state)[0].tolist() for _ in sums] == sums


def test_sizes_that_nothing_settles_are_asked_for():
    model = text_model("g (float[a, b] past) => (present) { present = Neg(past) }")
    session = onnxjit.ExecutionSession(model, cache=False)
    with pytest.raises(onnxjit.InvalidInput, match=r"float32\[a, b\].*shapes= or --dim"):
        session.run({}, state=session.create_state({"present": "past"}))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_goes_its_own_way(session, duplicate):
    state, oracle = session.create_state(TIES), Oracle(decoder())
    for length in (3, 1):
        oracle.check(session, state, tokens(length))
    fork, forked_oracle = duplicate(state), copy.copy(oracle)
    for length in (1, 2):
        oracle.check(session, state, tokens(length))
        forked_oracle.check(session, fork, tokens(length + 1))


def test_a_session_and_its_state_are_copied_together(session):
    twin, state = copy.deepcopy((session, session.create_state(TIES)))
    Oracle(decoder()).check(twin, state, tokens(2))


def test_a_state_lists_its_tied_inputs(session):
    state, oracle = session.create_state(TIES), Oracle(decoder())
    assert [name in state for name in ("past.key", "present.key", "ids", 0)] == [1, 0, 0, 0]
    assert list(state) == ["past.key", "past.value"]
    oracle.check(session, state, tokens(2))
    oracle.check(session, session.create_state(TIES), tokens(1) | dict(state))


@pytest.mark.unsanitized
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_child_of_a_fork_has_the_state_as_before_the_run_under_way():
    model = text_model(
        """g (int64 trips, float[1] past) => (float[1] present) <float one = {1}> {
            present = Loop(trips, "", past) <body = f (int64 i, bool go, x) => (on, z) {
                on = Identity(go)
                z = Add(x, one)
            }>
        }"""
    )
    session = onnxjit.ExecutionSession(model, cache=False)
    state, token = session.create_state({"present": "past"}), onnxjit.CancelToken()
    session.run(3, state=state)

    def run_until_cancelled():
        while not token.cancelled:
            with contextlib.suppress(onnxjit.Error):
                session.run(2**62, state=state, cancel=token)

    thread = threading.Thread(target=run_until_cancelled)
    thread.start()
    with pytest.raises(onnxjit.InvalidInput, match="in use"):
        while True:
            state["past"]
    if (child := os.fork()) == 0:
        status = 1
        try:
            session.run(2, state=state)
            held = state["past"].tolist()
            state.reset()
            status = 0 if (held, state["past"]) == ([5], None) else 2
        finally:
            os._exit(status)
    token.cancel()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0


def test_states_are_independent_and_can_be_reset(session):
    first, second = (session.create_state(TIES) for _ in range(2))
    oracles = Oracle(decoder()), Oracle(decoder(), batch=3)
    assert first["past.key"] is None
    for length in (3, 1, 1):
        oracles[0].check(session, first, tokens(length))
        oracles[1].check(session, second, tokens(length + 1, batch=3))
    first.reset()
    Oracle(decoder(), batch=1).check(session, first, tokens(4, batch=1))
    oracles[1].check(session, second, tokens(1, batch=3))


def test_a_fed_past_replaces_the_state_and_is_not_written(session):
    state, oracle = session.create_state(TIES), Oracle(decoder())
    oracle.check(session, state, tokens(9))
    past = {name: array[:, :, :4].copy() for name, array in oracle.past.items()}
    kept = {name: array.copy() for name, array in past.items()}
    oracle.check(session, state, tokens(1) | past)
    oracle.check(session, state, tokens(1))
    assert_same(past, kept, 0, 0)


def test_a_run_that_fails_or_is_cancelled_changes_nothing(session):
    state, oracle = session.create_state(TIES), Oracle(decoder())
    oracle.check(session, state, tokens(3))
    token = onnxjit.CancelToken()
    token.cancel()
    for length in (2, 100):
        with pytest.raises(onnxjit.RunError):
            session.run(tokens(length, late=HEADS), state=state)
        with pytest.raises(onnxjit.Cancelled):
            session.run(tokens(length), state=state, cancel=token)
        with pytest.raises(onnxjit.Error):
            session.run(tokens(length, batch=5), state=state)
        oracle.check(session, state, tokens(1))


def test_tying_only_the_keys_leaves_the_values_to_the_caller(session):
    state, oracle = session.create_state({"present.key": "past.key"}), Oracle(decoder())
    whole, values = session.create_state(TIES), oracle.past["past.value"]
    for length in (3, 1):
        _, values = session.run(tokens(length) | {"past.value": values}, state=state)
        oracle.check(session, whole, tokens(length))
    assert_same([state["past.key"], values], list(oracle.past.values()), 1e-4, 1e-5)


def test_a_stream_in_pieces_is_the_whole_stream():
    model = text_model(
        """g (float[steps, batch, 3] x, float[1, batch, 4] h0, float[1, batch, 4] c0)
            => (float[steps, 1, batch, 4] y, float[1, batch, 4] hn, float[1, batch, 4] cn) {
            y, hn, cn = LSTM<hidden_size = 4>(x, w, r, "", "", h0, c0)
        }"""
    )
    for name, size in (("w", 3), ("r", 4)):
        model.graph.initializer.append(numpy_helper.from_array(random(1, 16, size) / 2, name))
    x, zeros = random(9, 2, 3), np.zeros((1, 2, 4), np.float32)
    expected = onnx_runtime(model, {"x": x, "h0": zeros, "c0": zeros})[0]
    session = onnxjit.ExecutionSession(model, cache=False)
    state = session.create_state({"*n": "*0"})
    pieces = [session.run([piece], state=state)[0] for piece in np.split(x, [1, 5])]
    assert_same(np.concatenate(pieces), expected, 1e-5, 1e-6)


@pytest.mark.parametrize(
    ("ties", "message"),
    [
        ({"future.*": "past.*"}, "no output 'future.\\*'"),
        ({"present.*": "old.*"}, "no input 'old.key'"),
        ({"head": "ids"}, "cannot be tied"),
        ({"present.key": "past.key", "present.value": "past.key"}, "tied twice"),
    ],
)
def test_bad_ties_are_named(session, ties, message):
    with pytest.raises(onnxjit.InvalidInput, match=message):
        session.create_state(ties)


def test_a_state_belongs_to_its_session(session):
    other = onnxjit.ExecutionSession(decoder(), backend="interpreter")
    with pytest.raises(onnxjit.InvalidInput, match="session"):
        other.run(tokens(1), state=session.create_state(TIES))


@pytest.mark.threaded
def test_callers_that_share_a_state_are_refused_or_counted(session):
    state, succeeded = session.create_state(TIES), []

    def call():
        for _ in range(200):
            try:
                succeeded.append(session.run(tokens(1), state=state))
            except onnxjit.InvalidInput as error:
                assert "in use" in str(error)

    threads = [threading.Thread(target=call) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert state["past.key"].shape[2] == len(succeeded) > 0


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_initialiser_that_is_also_an_input_may_be_fed_or_left(backend):
    model = text_model(
        """g (float[n] x, float[before] past, float[1] scale) => (float[after] present)
            <float[1] scale = {2}> {
            scaled = Mul(x, scale)
            present = Concat<axis = 0>(past, scaled)
        }"""
    )
    session = onnxjit.ExecutionSession(model, backend=backend)
    state = session.create_state({"present": "past"})
    for feed in ({}, {}, {"scale": np.float32([3])}, {}):
        session.run({"x": np.float32([1])} | feed, state=state)
    assert state["past"].tolist() == [2, 2, 3, 2]
