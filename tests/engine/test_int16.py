"""`--precision=int16`: close to float64, free of overflow, and each row on its own."""

import numpy as np
import onnxjit
import pytest

from tests.engine.levels import LEVELS
from tests.operators.support import onnx_runtime, text_model, with_weights

pytestmark = pytest.mark.parametrize("level", LEVELS)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(0, 1, shape).astype(np.float32)


def load(model, level, **options):
    options |= {"mcpu": level, "precision": "int16"}
    if "int16 x int16" not in onnxjit.dump(model, "program", **options):
        pytest.skip("this CPU is as fast in f32")
    return onnxjit.ExecutionSession(model, cache=False, **options)


def product(weights, rows="rows"):
    graph = f"g (float[{rows}, {len(weights)}] x) => (y) {{ y = MatMul(x, w) }}"
    return with_weights(graph, w=weights)


def assert_is_product(actual, x, weights):
    """Rounding moves each element by at most 2e-5 of its row's or its column's norm."""
    x, weights = x.astype(np.float64), weights.astype(np.float64)
    norms = np.outer(np.linalg.norm(x, axis=1), np.linalg.norm(weights, axis=0))
    assert (np.abs(actual - x @ weights) <= 4e-4 * norms).all()


@pytest.mark.parametrize("depth", [97, 256, 257, 770])
def test_products_of_any_depth_and_rows(level, depth):
    weights = normal(depth, 200)
    session = load(product(weights), level)
    for rows in (0, 1, 5, 13, 300):
        x = normal(rows, depth)
        (y,) = session.run([x])
        assert_is_product(y, x, weights)
        assert rows == 0 or np.abs(y - x @ weights).max() < 3e-4 * np.abs(y).max()


def hard_vectors(count, depth, seed):
    """Flat, spiked, sparse and lopsided ones, from the smallest magnitudes to the largest."""
    generator = np.random.default_rng(seed)
    signs = generator.choice([-1.0, 1.0], (count, depth))
    shapes = [
        np.ones(depth),
        np.eye(depth)[generator.integers(depth)],
        generator.random(depth) < 0.02,
        np.exp(generator.normal(0, 4, depth)),
        np.arange(depth) % 128 < 2,
        np.where(np.arange(depth) % 128 == 0, 11, 1),
    ]
    vectors = signs * [shapes[i % len(shapes)] for i in range(count)]
    return vectors * 10.0 ** generator.uniform(-9, 9, (count, 1))


@pytest.mark.parametrize("seed", range(3))
def test_no_sum_overflows(level, seed):
    """A sum is largest where a row is parallel to a column, so the rows are the columns."""
    weights = hard_vectors(192, 512 + 37 * seed, seed).T.astype(np.float32)
    x = np.concatenate([weights.T, -3 * weights.T, np.abs(weights.T)])
    assert_is_product(load(product(weights), level).run([x])[0], x, weights)


@pytest.mark.parametrize("magnitude", [1e-42, 1e-30, 1e-20, 1e20, 1e33])
def test_rows_at_the_ends_of_the_range(level, magnitude):
    weights, x = normal(300, 192), (normal(7, 300) * np.float64(magnitude)).astype(np.float32)
    (y,) = load(product(weights), level).run([x])
    true = x.astype(np.float64) @ weights
    np.testing.assert_allclose(y, true, rtol=0, atol=max(3e-4 * np.abs(true).max(), 1e-37))


def test_a_row_depends_on_no_other(level):
    weights, x = normal(300, 192), normal(20, 300)
    session = load(product(weights), level)
    (together,) = session.run([x])
    changed = x.copy()
    changed[3] *= 1e12
    changed[5, 7], changed[6, 299], changed[8, 0], changed[9] = np.nan, np.inf, -np.inf, 0
    (y,) = session.run([changed])
    same = np.setdiff1d(np.arange(20), [3, 5, 6, 8, 9])
    np.testing.assert_array_equal(y[same], together[same])
    np.testing.assert_array_equal(session.run([x[11:12]])[0], together[11:12])
    assert np.isnan(y[5]).all() and not np.isfinite(y[[6, 8]]).any() and not y[9].any()


def test_a_weight_that_is_not_finite_spoils_its_own_column(level):
    weights, x = normal(300, 192), normal(20, 300)
    weights[4, 10], weights[280, 70] = np.nan, np.inf
    (y,) = load(product(weights), level).run([x])
    assert not np.isfinite(y[:, [10, 70]]).any()
    assert_is_product(np.delete(y, [10, 70], 1), x, np.delete(weights, [10, 70], 1))


@pytest.mark.parametrize(
    ("attributes", "size", "options"),
    [
        ("pads = [0, 0, 0, 0]", 1, {}),
        ("pads = [1, 1, 1, 1]", 3, {}),
        ("pads = [1, 1, 1, 1]", 3, {"winograd": False}),
        ("pads = [2, 1, 0, 2], strides = [2, 2]", 3, {}),
        ("pads = [2, 2, 2, 2], dilations = [2, 2]", 3, {}),
    ],
)
def test_convolutions(level, attributes, size, options):
    graph = f"""g (float[n, 258, 9, 10] x) => (y) {{
        c = Conv<{attributes}>(x, w, b)
        y = Relu(c)
    }}"""
    model = with_weights(graph, w=normal(192, 258, size, size), b=normal(192))
    session = load(model, level, **options)
    for batch in (1, 3):
        feed = {"x": normal(batch, 258, 9, 10)}
        (true,) = onnx_runtime(model, feed)
        np.testing.assert_allclose(session.run(feed)[0], true, rtol=0, atol=5e-4 * true.max())


@pytest.mark.parametrize("is_causal", [0, 1])
def test_attention(level, is_causal):
    heads = "float[1, 2, 1100, 128]"
    graph = f"""g ({heads} q, {heads} k, {heads} v) => (y) {{
        y = Attention<is_causal = {is_causal}>(q, k, v)
    }}"""
    model = text_model(graph, opset=23)
    feed = {name: normal(1, 2, 1100, 128, seed=seed) for seed, name in enumerate("qkv")}
    (true,) = onnx_runtime(model, feed)
    (y,) = load(model, level).run(feed)
    np.testing.assert_allclose(y, true, rtol=0, atol=1e-3 * np.abs(true).max())


def test_a_product_that_int16_would_slow_down_stays_exact(level):
    model = product(normal(4, 16))
    assert "int16" not in onnxjit.dump(model, "program", mcpu=level, precision="int16")
