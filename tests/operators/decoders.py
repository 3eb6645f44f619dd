"""Tiny language models with random weights, as the sub-graphs of the search operators."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

VOCABULARY = 12
WIDTH = 8
END = 3
PADDING = 0

CACHE = "float[rows, 2, {}, 4]"


def _graph(text, vocabulary=VOCABULARY):
    """The weights of one name are the same in every graph. The end of the text is fairly likely."""
    generator = np.random.default_rng(1)
    shapes = {
        "words": (vocabulary, WIDTH),
        "places": (32, WIDTH),
        "fused": (WIDTH, 3 * WIDTH),
        "fused_bias": (3 * WIDTH,),
        "to_key": (WIDTH, WIDTH),
        "to_value": (WIDTH, WIDTH),
        "to_logits": (WIDTH, vocabulary),
    }
    weights = {name: generator.normal(0, 0.6, shape) for name, shape in shapes.items()}
    weights["logit_bias"] = np.eye(vocabulary)[END]
    weights = {name: x.astype(np.float32) for name, x in weights.items()}
    weights["in_heads"] = np.int64([0, 0, 2, 4])
    graph = onnx.parser.parse_graph(text)
    used = {name for node in graph.node for name in node.input}
    graph.initializer.extend(numpy_helper.from_array(weights[x], x) for x in weights if x in used)
    return graph


def _logits(state):
    return f"product = MatMul({state}, to_logits) logits = Add(product, logit_bias)"


def gpt(scale=1.0):
    """Two layers. Another `scale` makes another model."""
    cache = "float[2, rows, 2, {}, 4]"
    layers = "".join(
        f"""a{i}, present_{i} =
                com.microsoft.Attention<num_heads=2, unidirectional=1, scale={scale}>
                (h{i}, fused, fused_bias, attention_mask, past_{i})
            h{i + 1} = Add(h{i}, a{i}) """
        for i in range(2)
    )
    return _graph(f"""gpt (
        int32[rows, new] input_ids, int32[rows, new] position_ids, int32[rows, all] attention_mask,
        {cache.format("past")} past_0, {cache.format("past")} past_1
    ) => (
        float[rows, new, {VOCABULARY}] logits,
        {cache.format("all")} present_0, {cache.format("all")} present_1
    ) {{
        w = Gather(words, input_ids) p = Gather(places, position_ids) h0 = Add(w, p)
        {layers} {_logits("h2")}
    }}""")


def _caches(stage, kind, length):
    return ", ".join(f"{CACHE.format(length)} {stage}_{x}_{kind}_0" for x in ("key", "value"))


def _in_heads(source, kind):
    return "".join(
        f"""{x}_{kind} = MatMul({source}, to_{x}) split_{x}_{kind} = Reshape({x}_{kind}, in_heads)
            present_{x}_{kind}_0 = Transpose<perm=[0, 2, 1, 3]>(split_{x}_{kind}) """
        for x in ("key", "value")
    )


def _cross_attention(stage, mask):
    return f"""h = Add(w, a)
        c = com.microsoft.MultiHeadAttention<num_heads=2>
            (h, {stage}_key_cross_0, {stage}_value_cross_0, "", {mask})
        state = Add(h, c) {_logits("state")}"""


def _first_step(mask):
    return f"""w = Gather(words, decoder_input_ids) {_in_heads("w", "self")}
        a = com.microsoft.MultiHeadAttention<num_heads=2, unidirectional=1>(w, key_self, value_self)
        {_cross_attention("present", mask)}"""


def encoder(*, takes_first_step, audio=False, vocabulary=VOCABULARY):
    """T5's, in its two layouts, or Whisper's."""
    if audio:
        inputs, mask = f"float[rows, source, {WIDTH}] encoder_input_ids", '""'
        body = "encoder_hidden_states = Tanh(encoder_input_ids)"
    else:
        mask = "encoder_attention_mask"
        inputs = f"int32[rows, source] encoder_input_ids, int32[rows, source] {mask}"
        body = "encoder_hidden_states = Gather(words, encoder_input_ids)"
    outputs = _caches("present", "cross", "source")
    body += " " + _in_heads("encoder_hidden_states", "cross")
    if takes_first_step:
        inputs += ", int32[rows, new] decoder_input_ids"
        outputs = f"""float[rows, new, {vocabulary}] logits,
            float[rows, source, {WIDTH}] encoder_hidden_states,
            {_caches("present", "self", "new")}, {outputs}"""
        body += _first_step(mask)
    return _graph(f"encoder ({inputs}) => ({outputs}) {{ {body} }}", vocabulary)


def decoder(*, audio=False, extra="", tokens=1, shares_buffer=False, vocabulary=VOCABULARY):
    """`extra` are inputs to declare before the mask, or after it if they are the hidden states."""
    mask = '""' if audio else "encoder_attention_mask"
    inputs = [f"int32[rows, {tokens}] input_ids"]
    inputs += ["int32[rows, source] encoder_input_ids"] * ("ids" in extra)
    inputs += [f"int32[rows, source] {mask}"] * (not audio)
    inputs += [f"float[rows, source, {WIDTH}] encoder_hidden_states"] * ("states" in extra)
    inputs += [_caches("past", "self", "past"), _caches("past", "cross", "source")]
    past = '"", "", past_key_self_0, past_value_self_0'
    attention = f'MultiHeadAttention<num_heads=2>(w, k, v, "", {past})'
    if shares_buffer:
        inputs += ["int32[1] past_sequence_length, int32[1] beam_width"]
        inputs += ["int32[batch, beams, room] cache_indirection"]
        attention = f"""DecoderMaskedMultiHeadAttention<num_heads=2, past_present_share_buffer=1>
            (w, k, v, {past}, past_sequence_length, beam_width, cache_indirection)"""
    text = f"""decoder ({", ".join(inputs)})
        => (float[rows, {tokens}, {vocabulary}] logits, {_caches("present", "self", "all")}) {{
        w = Gather(words, input_ids) k = MatMul(w, to_key) v = MatMul(w, to_value)
        a, present_key_self_0, present_value_self_0 = com.microsoft.{attention}
        {_cross_attention("past", mask)}
    }}"""
    return _graph(text, vocabulary)


def search_model(operator, feed, outputs, **attributes):
    """`feed` has the node's inputs in order, with None for those that are left out."""
    names = ["" if value is None else name for name, value in feed.items()]
    given = {name: value for name, value in feed.items() if value is not None}
    attributes = {"eos_token_id": END, "pad_token_id": PADDING} | attributes
    node = helper.make_node(operator, names, outputs, domain="com.microsoft", **attributes)
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in given.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs if name]
    imports = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], operator, inputs, results)
    return helper.make_model(graph, opset_imports=imports, ir_version=9), given
