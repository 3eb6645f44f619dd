"""A 4-bit decoder of Llama 3.2 1B's shape, in the form that onnxruntime-genai's builder writes.

The weights are random. They are written to an external data file as they are drawn.
"""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bench.zoo.inputs import LLAMA_1B, Array

HEADS = 32
WIDTH = HEADS * LLAMA_1B.head_size
KEY_WIDTH = LLAMA_1B.key_heads * LLAMA_1B.head_size
MLP_WIDTH = 8192
CONTEXT = 131072
ROTARY_BASE = 500000.0
BLOCK = 32
CODE_DEVIATION = 4.6  # Of codes that are uniform from -8 to 7.
PAGE = 4096
MICROSOFT = "com.microsoft"


class _Graph:
    def __init__(self, data: BinaryIO, location: str) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[TensorProto] = []
        self.rng = np.random.default_rng(0)
        self._data = data
        self._location = location

    def constant(self, name: str, value: object) -> str:
        self.initializers.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def weight(self, name: str, array: Array) -> str:
        offset = self._data.seek(-self._data.tell() % PAGE, 1)
        self._data.write(array.data)
        tensor = TensorProto(
            name=name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        place = {"location": self._location, "offset": offset, "length": array.nbytes}
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self.initializers.append(tensor)
        return name

    def node(
        self, operator: str, inputs: list[str], outputs: list[str] | None = None, **attributes: Any
    ) -> str:
        name = f"{operator}_{len(self.nodes)}"
        outputs = outputs or [f"{name}_output"]
        self.nodes.append(helper.make_node(operator, inputs, outputs, name, **attributes))
        return outputs[0]


def _linear(graph: _Graph, name: str, x: str, depth: int, width: int) -> str:
    blocks = depth // BLOCK
    codes = graph.rng.integers(256, size=(width, blocks, BLOCK // 2), dtype=np.uint8)
    # A real scale has the sign of its block's largest weight, so the codes' bias cancels.
    sizes = graph.rng.uniform(0.5, 1.5, width * blocks) / (CODE_DEVIATION * depth**0.5)
    scales = (sizes * graph.rng.choice([-1, 1], sizes.size)).astype(np.float16).astype(np.float32)
    weights = [graph.weight(f"{name}.codes", codes), graph.weight(f"{name}.scales", scales)]
    form: dict[str, Any] = {"bits": 4, "block_size": BLOCK, "accuracy_level": 4}
    return graph.node(
        "MatMulNBits", [x, *weights], [name], domain=MICROSOFT, K=depth, N=width, **form
    )


def _normalize(graph: _Graph, name: str, residual: str, update: str | None) -> tuple[str, str]:
    """Returns the RMS norm of `residual + update`, and that sum."""
    gain = graph.weight(f"{name}.weight", graph.rng.uniform(0.5, 1.5, WIDTH).astype(np.float32))
    if update is None:
        inputs = [residual, gain]
        return graph.node("SimplifiedLayerNormalization", inputs, epsilon=1e-5, axis=-1), residual
    inputs, outputs = [residual, update, gain], [name, "", "", f"{name}.sum"]
    graph.node("SkipSimplifiedLayerNormalization", inputs, outputs, domain=MICROSOFT, epsilon=1e-5)
    return outputs[0], outputs[-1]


def _attention(graph: _Graph, layer: int, x: str, shared: list[str]) -> str:
    widths = {"q": WIDTH, "k": KEY_WIDTH, "v": KEY_WIDTH}
    parts = [_linear(graph, f"{layer}.{part}_proj", x, WIDTH, n) for part, n in widths.items()]
    heads = graph.node(
        "GroupQueryAttention",
        [*parts, f"past_key_values.{layer}.key", f"past_key_values.{layer}.value", *shared],
        [f"{layer}.heads", f"present.{layer}.key", f"present.{layer}.value"],
        domain=MICROSOFT,
        num_heads=HEADS,
        kv_num_heads=LLAMA_1B.key_heads,
        do_rotary=1,
    )
    return _linear(graph, f"{layer}.o_proj", heads, WIDTH, WIDTH)


def _mlp(graph: _Graph, layer: int, x: str) -> str:
    gate = _linear(graph, f"{layer}.gate_proj", x, WIDTH, MLP_WIDTH)
    up = _linear(graph, f"{layer}.up_proj", x, WIDTH, MLP_WIDTH)
    hidden = graph.node("Mul", [graph.node("Mul", [gate, graph.node("Sigmoid", [gate])]), up])
    return _linear(graph, f"{layer}.down_proj", hidden, MLP_WIDTH, WIDTH)


def _lengths(graph: _Graph) -> list[str]:
    """GroupQueryAttention's `seqlens_k` and `total_sequence_length`, from the mask."""
    one = graph.constant("one", [1])
    last = graph.node("Sub", [graph.node("ReduceSum", ["attention_mask", one], keepdims=0), one])
    shape = graph.node("Shape", ["attention_mask"])
    total = graph.node("Gather", [shape, graph.constant("axis", 1)])
    return [graph.node("Cast", [each], to=TensorProto.INT32) for each in (last, total)]


def _rotary_tables(graph: _Graph) -> list[str]:
    half = LLAMA_1B.head_size // 2
    angles = np.outer(np.arange(CONTEXT), ROTARY_BASE ** (-np.arange(half) / half))
    return [
        graph.weight(f"{function.__name__}_cache", function(angles).astype(np.float32))
        for function in (np.cos, np.sin)
    ]


def _build(graph: _Graph) -> None:
    shared = _lengths(graph) + _rotary_tables(graph)
    table = graph.rng.standard_normal((LLAMA_1B.vocabulary, WIDTH), dtype=np.float32)
    residual = graph.node("Gather", [graph.weight("embed_tokens", table), "input_ids"])
    update = None
    for layer in range(LLAMA_1B.layers):
        x, residual = _normalize(graph, f"{layer}.input_norm", residual, update)
        update = _attention(graph, layer, x, shared)
        x, residual = _normalize(graph, f"{layer}.post_attention_norm", residual, update)
        update = _mlp(graph, layer, x)
    x, _ = _normalize(graph, "final_norm", residual, update)
    _linear(graph, "logits", x, WIDTH, LLAMA_1B.vocabulary)


def _caches(prefix: str, length: str) -> list[onnx.ValueInfoProto]:
    shape: list[int | str] = ["batch_size", LLAMA_1B.key_heads, length, LLAMA_1B.head_size]
    names = LLAMA_1B.cache_names(prefix)
    return [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in names]


def write(path: Path) -> None:
    location = f"{path.name}.data"
    with path.with_name(location).open("wb") as data:
        graph = _Graph(data, location)
        _build(graph)
    port = helper.make_tensor_value_info
    inputs = [
        port("input_ids", TensorProto.INT64, ["batch_size", "sequence_length"]),
        port("attention_mask", TensorProto.INT64, ["batch_size", "total_sequence_length"]),
        *_caches("past_key_values", "past_sequence_length"),
    ]
    outputs = [
        port("logits", TensorProto.FLOAT, ["batch_size", "sequence_length", LLAMA_1B.vocabulary]),
        *_caches("present", "total_sequence_length"),
    ]
    whole = helper.make_graph(graph.nodes, "decoder", inputs, outputs, graph.initializers)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)]
    onnx.save(helper.make_model(whole, opset_imports=opsets, ir_version=10), path)
