"""The zoo's decoder for llama.cpp: the same shapes, with random Q4_0 weights."""

from pathlib import Path

import gguf
import numpy as np

from bench.zoo import decoder
from bench.zoo.folders import MODELS
from bench.zoo.inputs import LLAMA_1B

_BLOCK = np.dtype([("scale", "<f2"), ("codes", "u1", decoder.BLOCK // 2)])

# The columns and the depth of each matrix of a layer.
_LAYER = {
    "attn_q": (decoder.WIDTH, decoder.WIDTH),
    "attn_k": (decoder.KEY_WIDTH, decoder.WIDTH),
    "attn_v": (decoder.KEY_WIDTH, decoder.WIDTH),
    "attn_output": (decoder.WIDTH, decoder.WIDTH),
    "ffn_gate": (decoder.MLP_WIDTH, decoder.WIDTH),
    "ffn_up": (decoder.MLP_WIDTH, decoder.WIDTH),
    "ffn_down": (decoder.WIDTH, decoder.MLP_WIDTH),
}
_HEAD = (LLAMA_1B.vocabulary, decoder.WIDTH)

WEIGHTS_OF_A_STEP = LLAMA_1B.layers * sum(n * k for n, k in _LAYER.values()) + _HEAD[0] * _HEAD[1]


def gguf_file() -> Path:
    path = MODELS / "decoder.gguf"
    if not path.exists():
        _write(path.with_suffix(".draft"))
        path.with_suffix(".draft").replace(path)
    return path


def _write(path: Path) -> None:
    writer, rng = gguf.GGUFWriter(path, "llama"), np.random.default_rng(0)
    writer.add_context_length(decoder.CONTEXT)
    writer.add_embedding_length(decoder.WIDTH)
    writer.add_feed_forward_length(decoder.MLP_WIDTH)
    writer.add_block_count(LLAMA_1B.layers)
    writer.add_head_count(decoder.HEADS)
    writer.add_head_count_kv(LLAMA_1B.key_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(decoder.ROTARY_BASE)
    writer.add_vocab_size(LLAMA_1B.vocabulary)
    writer.add_tokenizer_model("none")

    def add_matrix(name: str, columns: int, depth: int) -> None:
        blocks = np.empty((columns, depth // decoder.BLOCK), _BLOCK)
        blocks["codes"] = rng.integers(256, size=blocks["codes"].shape, dtype=np.uint8)
        blocks["scale"] = rng.choice([-1, 1], blocks.shape) / (decoder.CODE_DEVIATION * depth**0.5)
        q4_0 = gguf.GGMLQuantizationType.Q4_0
        writer.add_tensor(f"{name}.weight", blocks.view(np.uint8), raw_dtype=q4_0)

    gains = np.ones(decoder.WIDTH, np.float32)
    add_matrix("token_embd", *_HEAD)
    add_matrix("output", *_HEAD)
    writer.add_tensor("output_norm.weight", gains)
    for layer in range(LLAMA_1B.layers):
        for name in ("attn_norm", "ffn_norm"):
            writer.add_tensor(f"blk.{layer}.{name}.weight", gains)
        for name, shape in _LAYER.items():
            add_matrix(f"blk.{layer}.{name}", *shape)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
