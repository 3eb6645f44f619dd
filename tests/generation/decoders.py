"""Tiny language models in each spelling of a KV cache, and a plain loop over ONNX Runtime."""

from functools import cache

import numpy as np
import onnx
import onnxjit
import onnxruntime

from tests.operators.support import text_model

VOCABULARY = 96
WIDTH = 64
LAYERS = 2
POSITIONS = 1024
WINDOW = 7

_LENGTHS = """
    counts = ReduceSum<keepdims = 0>(attention_mask, one)  wide = Sub(counts, one)
    sizes = Shape(attention_mask)  length = Gather(sizes, axis)
    last = Cast<to = 6>(wide)  all = Cast<to = 6>(length)"""

# [batch, 1, query, key]: the keys that are neither padding nor in the future.
_VISIBLE = """
    sizes = Shape(attention_mask)  total = Gather(sizes, axis)
    new = Shape(input_ids)  count = Gather(new, axis)  before = Sub(total, count)
    keys = Range(zero, total, axis)  rows = Range(before, total, axis)
    queries = Unsqueeze(rows, one)  is_past = LessOrEqual(keys, queries)
    is_token = Cast<to = 9>(attention_mask)  tokens = Unsqueeze(is_token, one_two)
    visible = And(is_past, tokens)"""


def _grouped(attributes: str = "") -> str:
    return f"""y#, present_key#, present_value# = com.microsoft.GroupQueryAttention
        <num_heads = 4, kv_num_heads = 1, do_rotary = 1 {attributes}>
        (q#, k#, v#, past_key#, past_value#, last, all, cos, sin)"""


_STANDARD = """y#, present_key#, present_value# = Attention<q_num_heads = 4, kv_num_heads = 1>
    (q#, k#, v#, visible, past_key#, past_value#)"""

_NEW = """
    qs# = Reshape(q#, as_heads)  qh# = Transpose<perm = [0, 2, 1, 3]>(qs#)
    kh# = Unsqueeze(k#, one)  vh# = Unsqueeze(v#, one)"""
_APPEND = """
    present_key# = Concat<axis = 2>(past_key#, kh#)
    present_value# = Concat<axis = 2>(past_value#, vh#)"""
_ATTEND = """
    kt# = Transpose<perm = [0, 1, 3, 2]>(present_key#)  s# = MatMul(qh#, kt#)
    m# = Where(visible, s#, lowest)  p# = Softmax<axis = -1>(m#)  o# = MatMul(p#, present_value#)
    ot# = Transpose<perm = [0, 2, 1, 3]>(o#)  y# = Reshape(ot#, as_rows)"""

# A short convolution's state has a fixed size, and so cannot be cut back.
_CONVOLUTION = """
    xt = Transpose<perm = [0, 2, 1]>(embedded)  joined = Concat<axis = 2>(past_conv, xt)
    present_conv = Slice(joined, minus_two, huge, two)
    mixed = Conv<group = 64>(joined, taps)  x0 = Transpose<perm = [0, 2, 1]>(mixed)"""

_EMBED = "x0 = Gather(table, input_ids)"
_EMBED_PLACES = """words = Gather(table, input_ids)  at = Gather(places, position_ids)
    x0 = Add(words, at)"""

# For each spelling: what comes before the layers, and a layer's attention.
SPELLINGS = {
    "group_query": (_EMBED + _LENGTHS, _grouped()),
    "window": (_EMBED + _LENGTHS, _grouped(f", local_window_size = {WINDOW}")),
    "hybrid": (_EMBED.replace("x0", "embedded") + _CONVOLUTION + _LENGTHS, _grouped()),
    "attention": (_EMBED_PLACES + _VISIBLE, _STANDARD),
    "concat": (_EMBED_PLACES + _VISIBLE, _NEW + _APPEND + _ATTEND),
    "merged": (_EMBED_PLACES + _VISIBLE, _NEW + _APPEND + _ATTEND),
    # As above, but the branch with a past was traced for one token, and has no causal mask.
    "merged_for_one": (_EMBED_PLACES + _VISIBLE, _NEW + _APPEND + _ATTEND),
}


def _layers(attention: str) -> str:
    layer = f"""
        q# = MatMul(x#, wq#)  k# = MatMul(x#, wk#)  v# = MatMul(x#, wv#)  {attention}
        z# = MatMul(y#, wo#)  r# = Add(x#, z#)  x@ = Tanh(r#)"""
    body = "".join(layer.replace("#", str(i)).replace("@", str(i + 1)) for i in range(LAYERS))
    return f"{body}  scores = MatMul(x{LAYERS}, head)  logits = Add(scores, bias)"


@cache
def decoder(spelling: str) -> onnx.ModelProto:
    start, attention = SPELLINGS[spelling]
    names = [f"{kind}{i}" for i in range(LAYERS) for kind in ("key", "value")]
    inputs = ["int64[batch, n] input_ids", "int64[batch, total] attention_mask"]
    inputs += [f"float[batch, 1, past_length, 16] past_{name}" for name in names]
    outputs = [f"float[batch, n, {VOCABULARY}] logits"]
    outputs += [f"float[batch, 1, total, 16] present_{name}" for name in names]
    if "position_ids" in start:
        inputs.append("int64[batch, n] position_ids")
    if spelling == "hybrid":
        inputs.append(f"float[batch, {WIDTH}, 2] past_conv")
        outputs.append(f"float[batch, {WIDTH}, 2] present_conv")
    body = _layers(attention)
    if spelling.startswith("merged"):
        inputs.append("bool[1] use_cache_branch")
        first = _layers(
            _NEW + " present_key# = Identity(kh#) present_value# = Identity(vh#)" + _ATTEND
        )
        later = body if spelling == "merged" else body.replace("visible", "tokens")
        results = ", ".join(outputs)

        def branch(name: str, text: str) -> str:
            whole = f"{name} () => ({results}) {{ {text} }}"
            return whole.replace("present_", f"{name}_").replace("logits", f"{name}_logits")

        body = f"""logits, {", ".join(f"present_{name}" for name in names)} = If(use_cache_branch)
            <then_branch = {branch("later", later)}, else_branch = {branch("first", first)}>"""
    model = text_model(
        f"g ({', '.join(inputs)}) => ({', '.join(outputs)}) {{ {start} {body} }}", 23
    )
    used = f"{start} {body}".replace("(", " ").replace(")", " ").replace(",", " ").split()
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(value), name)
        for name, value in _constants().items()
        if name in used
    )
    return model


def _constants() -> dict[str, object]:
    rng = np.random.default_rng(0)

    def normal(*shape: int, scale: float = 1.0) -> np.ndarray:
        return (rng.standard_normal(shape) * scale).astype(np.float32)

    angles = np.outer(np.arange(POSITIONS), 100.0 ** (-np.arange(8) / 8))
    widths = {"wq": WIDTH, "wk": 16, "wv": 16, "wo": WIDTH}
    return {
        **{
            f"{w}{i}": normal(WIDTH, n, scale=0.2) for i in range(LAYERS) for w, n in widths.items()
        },
        **{"table": normal(VOCABULARY, WIDTH), "places": normal(POSITIONS, WIDTH)},
        **{"head": normal(WIDTH, VOCABULARY, scale=0.3), "bias": normal(VOCABULARY, scale=0.1)},
        **{"cos": np.cos(angles, dtype=np.float32), "sin": np.sin(angles, dtype=np.float32)},
        **{"taps": normal(WIDTH, 1, 3, scale=0.6), "lowest": np.float32(-1e30)},
        **{"zero": 0, "axis": 1, "one": [1], "two": [2], "one_two": [1, 2], "minus_two": [-2]},
        **{"huge": [2**62], "as_heads": [0, 0, 4, 16], "as_rows": [0, 0, WIDTH]},
    }


class Oracle:
    """ONNX Runtime, given the whole text and an empty cache each time."""

    def __init__(self, model: onnx.ModelProto | str) -> None:
        options = onnxruntime.SessionOptions()
        options.log_severity_level, options.intra_op_num_threads = 3, 1
        source = model if isinstance(model, str) else model.SerializeToString()
        self._session = onnxruntime.InferenceSession(source, options)
        # A model may leave its head size symbolic. ONNX Runtime checks the one that it is given.
        ports = onnxjit.ExecutionSession(source, backend="interpreter").outputs
        self._outputs = {port.name: port.shape for port in ports}

    def logits(self, tokens: list[int]) -> np.ndarray:
        ids = np.array([tokens])
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "position_ids": np.arange(ids.size)[np.newaxis],
            "use_cache_branch": np.array([False]),
        }
        feed = {}
        for port in self._session.get_inputs():
            if port.name in known:
                value = known[port.name]
                feed[port.name] = np.stack([value] * 3) if len(port.shape) == 3 else value
                continue
            present = self._outputs[
                port.name.replace("past_key_values", "past").replace("past", "present")
            ]
            sizes = (
                x if isinstance(x, int) else y for x, y in zip(port.shape, present, strict=True)
            )
            # A sliding window's cache is a buffer of a fixed size.
            rows = ids.size + 64 if "sliding" in str(port.shape) else 0
            shape = [1, *(x if isinstance(x, int) else rows for x in list(sizes)[1:])]
            feed[port.name] = np.zeros(shape, np.float32)
        return self._session.run(["logits"], feed)[0][0]

    def assert_greedy(self, prompt: list[int], added: list[int], tolerance: float = 1e-4) -> None:
        """Each token has to be the likeliest after those before it, or all but tied with it."""
        logits = self.logits([*prompt, *added])[len(prompt) - 1 : -1]
        shortfall = logits.max(axis=1) - logits[np.arange(len(added)), added]
        assert shortfall.max() <= tolerance * np.abs(logits).max(), shortfall


def some_tokens(count: int, seed: int = 0) -> list[int]:
    return np.random.default_rng([count, seed]).integers(VOCABULARY, size=count).tolist()
