"""However attention is spelled, one compile serves every length in memory that is linear in it."""

import numpy as np
import onnxjit
import pytest

from tests.operators.support import assert_same, onnx_runtime, random, text_model

HEADS, SIZE, LONG = 4, 8, 2000
WIDTH = HEADS * SIZE

HEADS_FIRST = """
    q4 = Reshape(q, split)  k4 = Reshape(k, split)  v4 = Reshape(v, split)
    qh = Transpose<perm = [0, 2, 1, 3]>(q4)
    kh = Transpose<perm = [0, 2, 1, 3]>(k4)
    vh = Transpose<perm = [0, 2, 1, 3]>(v4)
    kt = Transpose<perm = [0, 1, 3, 2]>(kh)
"""
HEADS_LAST = "turned = Transpose<perm = [0, 2, 1, 3]>(heads)  y = Reshape(turned, merge)"
PADDING = """
    wide = Unsqueeze(mask, middle)
    is_kept = Cast<to = 9>(wide)
    bias = Where(is_kept, nothing, lowest)
"""
CAUSAL = """
    sizes = Shape<start = 1>(mask)
    length = Squeeze(sizes)
    keys = Range(zero, length, one)
    queries = Unsqueeze(keys, second)
    is_past = LessOrEqual(keys, queries)
    wide = Unsqueeze(mask, middle)
    is_real = Cast<to = 9>(wide)
    is_kept = And(is_past, is_real)
    bias = Where(is_kept, nothing, lowest)
"""
EAGER = f"""{HEADS_FIRST}
    products = MatMul(qh, kt)  scaled = Mul(products, scale)  scores = Add(scaled, bias)
    shares = Softmax(scores)  heads = MatMul(shares, vh)
    {HEADS_LAST}"""
SDPA = f"""{HEADS_FIRST}
    qs = Mul(qh, scale)  ks = Mul(kt, scale)  products = MatMul(qs, ks)
    scores = Add(products, bias)  shares = Softmax(scores)
    is_lost = IsNaN(shares)  kept = Where(is_lost, nothing, shares)  heads = MatMul(kept, vh)
    {HEADS_LAST}"""
FEWER_HEADS = (
    "k2, k3 = Split<axis = 2, num_outputs = 2>(k) v2, v3 = Split<axis = 2, num_outputs = 2>(v)"
)

SPELLINGS = {
    "eager": PADDING + EAGER,
    "eager and causal": CAUSAL + EAGER,
    "scaled_dot_product_attention": PADDING + SDPA,
    "scaled_dot_product_attention and causal": CAUSAL + SDPA,
    "triangle": """
        sizes = Shape<start = 1>(mask)
        square = Concat<axis = 0>(sizes, sizes)
        full = Expand(lowest, square)
        bias = Trilu(full, one)"""
    + EAGER,
    "keras": PADDING
    + """
        q4 = Reshape(q, split)  k4 = Reshape(k, split)  v4 = Reshape(v, split)
        qs = Mul(q4, scale)
        products = Einsum<equation = "aecd,abcd->acbe">(k4, qs)
        scores = Add(products, bias)  shares = Softmax(scores)
        heads = Einsum<equation = "acbe,aecd->abcd">(shares, v4)
        y = Reshape(heads, merge)""",
    "operator": f"""{FEWER_HEADS}
        y = Attention<is_causal = 1, q_num_heads = {HEADS}, kv_num_heads = 2>(q, k2, v2)""",
    "multi-head": f"""
        narrow = Cast<to = 6>(mask)
        y = com.microsoft.MultiHeadAttention<num_heads = {HEADS}>(q, k, v, "", narrow)""",
    "grouped": f"""{FEWER_HEADS}
        sizes = Shape<start = 1>(mask)
        total = Cast<to = 6>(sizes)
        sums = ReduceSum<keepdims = 0>(mask, second)  last = Sub(sums, one)
        lasts = Cast<to = 6>(last)
        y, keys, values = com.microsoft.GroupQueryAttention<num_heads = {HEADS}, kv_num_heads = 2>(
            q, k2, v2, "", "", lasts, total)""",
}


def feed_of(length):
    feed = {name: random(1, length, WIDTH, high=2 + i) for i, name in enumerate("qkv")}
    return feed | {"mask": np.ones((1, length), np.int64)}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_memory_is_linear_in_the_length(spelling):
    tokens = f"float[batch, tokens, {WIDTH}]"
    model = text_model(
        f"""g ({tokens} q, {tokens} k, {tokens} v, int64[batch, tokens] mask) => ({tokens} y)
        <int64[4] split = {{0, 0, {HEADS}, {SIZE}}}, int64[3] merge = {{0, 0, {WIDTH}}},
         int64[2] middle = {{1, 2}}, int64[1] second = {{1}}, int64 zero = {{0}}, int64 one = {{1}},
         float nothing = {{0}}, float lowest = {{-1e30}}, float scale = {{0.35}}>
        {{ {SPELLINGS[spelling]} }}""",
        opset=23,
    )
    session = onnxjit.ExecutionSession(model, threads=1, cache=False)
    compiled = session.stats.kernels_compiled
    for length in (1, 2, 37, LONG):
        feed = feed_of(length)
        assert_same(session.run(feed), onnx_runtime(model, feed), 1e-4, 1e-4, f"at {length}")
    assert session.stats.kernels_compiled == compiled
    assert session.stats.workspace_bytes < LONG * LONG


@pytest.mark.parametrize("keys", [1023, 1024, 1025, 2600])
def test_the_online_softmax_follows_a_peak_that_moves_and_keys_that_are_hidden(keys):
    model = text_model(
        """g (float[n, 16] q, float[16, m] k, float[m, 24] v, float[n, m] bias) => (y) {
            products = MatMul(q, k)  scores = Add(products, bias)
            shares = Softmax(scores)  y = MatMul(shares, v)
        }"""
    )
    bias = np.zeros((40, keys), np.float32)
    bias[0], bias[1] = np.linspace(0, 300, keys), np.linspace(300, 0, keys)
    bias[2, :-1] = bias[3, 1:] = bias[4] = -np.inf
    bias[5, -1], bias[6, 0], bias[7] = np.nan, np.inf, -1e30
    feed = {"q": random(40, 16), "k": random(16, keys), "v": random(keys, 24), "bias": bias}
    session = onnxjit.ExecutionSession(model, cache=False)
    with np.errstate(invalid="ignore"):
        scores = (feed["q"] @ feed["k"] + bias).astype(np.float64)
        powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    true = powers / powers.sum(axis=1, keepdims=True) @ feed["v"]
    np.testing.assert_allclose(session.run(feed)[0], true, rtol=1e-4, atol=1e-4)
