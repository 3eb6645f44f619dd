"""`set_seed`, and the streams of random operators."""

import numpy as np
import onnxjit
import pytest

from tests.operators.support import BACKENDS, text_model

X = np.ones(64, np.float32)


@pytest.fixture(autouse=True)
def forget_the_seed():
    yield
    onnxjit.reset_settings()


def load(ort, body):
    graph = f"g (float[64] x) => (y, z) <float half = {{0.5}}, bool yes = {{1}}> {{ {body} }}"
    return ort.InferenceSession(text_model(graph).SerializeToString())


def draws(session):
    return [tuple(y) for _ in range(2) for y in session.run(None, {"x": X})]


def test_a_seed_makes_later_sessions_repeatable(ort):
    def seeded(seed):
        ort.set_seed(seed)
        return draws(load(ort, "y = RandomUniformLike(x)  z = RandomUniformLike(x)"))

    first = seeded(7)
    assert len(set(first)) == 4
    assert seeded(7) == first != seeded(-8)


def test_a_seed_restarts_dropout_in_a_loaded_session(ort):
    session = load(ort, "y = Dropout(x, half, yes)  z = Dropout(y, half, yes)")
    ort.set_seed(7)
    first = draws(session)
    assert len(set(first)) == 4
    assert draws(session) != first
    ort.set_seed(7)
    assert draws(session) == first


def test_an_attribute_beats_the_seed(ort):
    results = []
    for seed in (1, 2):
        ort.set_seed(seed)
        results.append(draws(load(ort, "y = RandomUniformLike<seed = 3.0>(x)  z = Neg(y)")))
    assert results[0] == results[1]


@pytest.mark.parametrize("attribute", ["", "<seed = 3.0>"])
@pytest.mark.parametrize("backend", BACKENDS)
def test_the_stream_goes_on_across_variants(backend, attribute):
    """Each new value of `axes` needs a variant, which a run finds out after it has drawn."""
    model = text_model(f"""g (float[64] x, int64[1] axes) => (y) {{
        drawn = RandomUniformLike{attribute}(x)
        y = Unsqueeze(drawn, axes)
    }}""")

    def stream(axes):
        onnxjit.set_seed(7)
        session = onnxjit.ExecutionSession(model, backend=backend, cache=False)
        return [tuple(session.run([X, [axis]])[0].flat) for axis in axes]

    changing = stream([0, 1, 0, 1])
    assert len(set(changing)) == 4
    assert changing == stream([0, 0, 0, 0])


def test_each_trip_of_a_loop_draws_anew():
    model = text_model("""g (int64 trips) => (y) {
        y = Loop(trips, "") <body = f (int64 i, bool go) => (on, z) {
            on = Identity(go)
            z = RandomUniform<shape = [1], seed = 1.0, dtype = 11>()
        }>
    }""")
    session = onnxjit.ExecutionSession(model, cache=False)
    assert len({x for _ in range(5) for x in session.run(5)[0].flat}) == 25
