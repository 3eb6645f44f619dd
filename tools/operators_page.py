"""Writes docs/operators.md from the operator tables in core/onnx/ops and ONNX's schemas."""

import re
from collections import defaultdict
from pathlib import Path

import onnx

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "operators.md"
DOMAINS = ("ai.onnx", "ai.onnx.ml", "ai.onnx.preview", "com.microsoft", "com.microsoft.nchwc")

INTRODUCTION = """\
# Operators

`python tools/operators_page.py` writes this page from the operator tables.

An operator works at each opset listed, with that version's meaning, and for each element type that
ONNX allows it. "Defined in" is the file under `core/onnx/ops/` that lowers it, or else ONNX's own
function body, which is expanded. An attribute that the operator's schema lacks gets a warning,
and so does a newer opset. The training domain is not supported. The operators in
`experimental.cpp` left the standard, but old files have them.

## Where ONNX leaves the result open

| Case | Result |
|---|---|
| Integer Div or Mod by zero; an index out of range | The run fails, and names the node |
| The lowest integer divided by -1 | Div gives the lowest integer, and Mod 0 |
| Integer overflow | Wraps, also in Pow, which is exact |
| An integer to a negative power | The reciprocal, truncated: 0 unless the base is 1 or -1 |
| Cast of a float that an integer type cannot hold | NaN is 0. Others saturate at 32 bits, or at \
64 for uint32 and wider types, and then wrap. For 4- and 2-bit integers they are 0 |
| Cast of a float to a string | The shortest plain decimal that reads back, `NaN`, `INF` or `-INF` |
| Cast of a string that is no number | The run fails |
| NaN in Min, Max, Relu, Clip and their reductions | Is passed on; ArgMax and ArgMin pick it |
| AveragePool with `ceil_mode` and `count_include_pad` | What hangs over the padding is not \
counted, as in PyTorch; with dilations it is, as ONNX's suite requires |
| f16 and bf16 | Values [stay in f32](architecture.md#numerical-behaviour) between operators |
| Dropout before opset 12 | Passes its input on |
| Complex numbers | Move and interpolate |

## Where exporters and ONNX Runtime depart from the standard

Where the two agree and the meaning is clear, onnxjit follows them.

| Case | Result |
|---|---|
| An input declared with `shape=[]` | Takes any rank |
| Compress with a mask of any rank | The mask is flattened |
| Concat with an empty part of other sizes | The part is skipped |
| DFT and STFT of a length that is no power of two | An imaginary part of exactly 0 becomes \
1e-30. Exporters write the phase as `Atan(imag / real)`, which relies on ONNX Runtime's rounding \
errors there |
| Einsum | Sizes of 1 broadcast |
| Loop | The body's condition ends it, with or without a condition input. The counter may be \
declared `int64[1]`, and a carried value may change its rank |
| Normalizer with `MAX` | Divides by the largest value, not the largest magnitude |
| Resize by scales | Sizes and positions are computed in f32. Scales that change no size copy the \
input |
| RoiAlign before opset 16 | A box is at least one pixel wide and high |
| SplitToSequence with a scalar `split` of 1 and `keepdims` 0 | Drops the axis, as PyTorch's \
`unbind` needs |
| Two Constant nodes or initialisers with one name | The model loads |

## ONNX Runtime's operators

The domains `com.microsoft` and `com.microsoft.nchwc` have what ONNX Runtime 1.32 runs on a CPU, \
except
[what is left out](#what-is-left-out). Where a kernel and its schema differ, the kernel decides.

| Case | Result |
|---|---|
| `com.microsoft.nchwc`, which a model saved at `ORT_ENABLE_ALL` has | The file does not record \
its block of channels. As in ONNX Runtime, it is that of the machine that compiles: 8 on x86-64 \
without AVX-512, and otherwise 16. A model for other machines must be saved at \
`ORT_ENABLE_EXTENDED` |
| BeamSearch, WhisperBeamSearch, GreedySearch, Sampling | A Loop around the decoder. The scores \
of steps that were not taken are zeros. Sampling's `presence_penalty` applies to the tokens of its \
mask |
| DynamicQuantizeLSTM | Only the weights are quantised. ONNX Runtime also rounds the activations \
to 8 bits, so results differ: by less than 0.05 in the tests |
| GatherBlockQuantized with an index out of range | Zeros |
| GroupQueryAttention with `sliding_window_cache` | A past that is shorter than the window, such \
as the empty one of a new [state](state.md), grows to the window's length. ONNX Runtime refuses it |
| MatMulIntegerToFloat | Either scale may be the columns'. The bias is added last, although ONNX \
Runtime multiplies it by scales that are per row |
| MatMulNBits with `accuracy_level` | At level 4, with 4-bit weights, integer zero points and no \
`g_idx`, the input is rounded to bytes in blocks, as in ONNX Runtime. All else computes in f32 |
| MatMulBnb4 | The weights stay in 4 bits in memory, if `K` is a multiple of `block_size` and \
`transB` is 1 |
| MoE, QMoE | A token costs the work of its own experts, and quantised weights stay so in memory. \
Products are in f32 at every `accuracy_level`. `use_sparse_mixer` has no effect, as in ONNX \
Runtime on a CPU |
| QLinearAveragePool | `count_include_pad` counts the whole window, also with `ceil_mode`. An \
average that is half-way between two codes may round to the other one |
| RotaryEmbedding with a cache wider than `rotary_embedding_dim` needs | The cache is read as if \
its rows had just the width that is needed |

## What is refused

These fail the load. Inputs count from 0.

| Operator | Refuses |
|---|---|
| Unique | Complex numbers |
| ScatterElements, ScatterND | A reduction of elements that have no arithmetic, such as strings; \
of complex numbers, all but `add` |
| DequantizePacked | A `format` other than the 27 of GGUF that ONNX defines |
| RNN, GRU, LSTM, FusedConv, FusedGemm | An activation other than those in \
[named_activation.cpp](../core/onnx/ops/common/named_activation.cpp) |
| com.microsoft Attention, QAttention | `do_rotary` and 4-D masks, as ONNX Runtime does on a CPU; \
`past_present_share_buffer` |
| MultiHeadAttention | A 4-D `key_padding_mask`, as ONNX Runtime does |
| GroupQueryAttention | `qk_output` together with `sliding_window_cache` |
| MatMulNBits, GatherBlockQuantized, QMoE | Widths other than 2, 4 and 8 bits |
| MatMulNBits, QMoE | Weights that are prepacked for a GPU |
| MoE, QMoE | What ONNX Runtime has only for a GPU: a third layer (`fc3`), a `swiglu_fusion` other \
than 1, `relu2`, `swiglu_limit_after_activation`, and a `quant_type` other than `int` |
| CausalConvWithState, VarlenCausalConvWithState, LinearAttention, GatedDeltaNet | The states that \
speculative decoding keeps (`state_window`, `state_update_capacity`), and the options that ONNX \
Runtime has only for a GPU |
| GatedAdd | `gate_weight`, as ONNX Runtime does on a CPU |
| CDist | A `metric` other than `euclidean` and `sqeuclidean`, as ONNX Runtime does |
| WhisperBeamSearch | `decoder_output_cross_qk` |
| Sampling | The output `filtered_logits` |
| MatMulFpQ4 | A `blk_quant_type` other than 0 and 1 |
"""

NO_TOOL = "No converter, optimiser, quantiser or model builder of ONNX Runtime's writes it"

# The operators of com.microsoft that have a CPU kernel in ONNX Runtime and none here.
LEFT_OUT = {
    "GatherPacked": f"{NO_TOOL}, and the products of its format run only on a GPU. ONNX's "
    "DequantizePacked reads GGUF's blocks",
    "MaxpoolWithMask": "Its schema says that it is for ONNX Runtime's internal use",
    "NGramHashMapping": NO_TOOL,
    "SampleOp": "It is the example in ONNX Runtime's own tests",
    "SparseToDenseMatMul": "It takes a sparse tensor, which is not a type of input here",
    "VarlenNGramHashMapping": NO_TOOL,
}


def lowered() -> dict[tuple[str, str], str]:
    """The file that lowers each operator, by domain and name."""
    files = {}
    for path in sorted((ROOT / "core" / "onnx" / "ops").glob("*.cpp")):
        table = path.read_text().partition("<Operator>(")[2]
        for row in re.findall(r'\{"((?:[a-z.]+)?[A-Z]\w*)",', table):
            domain, _, name = row.rpartition(".")
            files[domain or "ai.onnx", name] = path.name
    return files


def page() -> str:
    sources = {key: f"[{name}](../core/onnx/ops/{name})" for key, name in lowered().items()}
    opsets = defaultdict(list)
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda s: s.since_version):
        key = schema.domain or "ai.onnx", schema.name
        opsets[key].append(str(schema.since_version))
        if schema.has_function or schema.has_context_dependent_function:
            sources.setdefault(key, "function body")

    lines = [INTRODUCTION, "## What is left out", ""]
    lines += ["Operators of `com.microsoft` that only a GPU runs in ONNX Runtime, and these:", ""]
    lines += ["| Operator | Why |", "|---|---|"]
    lines += [f"| {name} | {reason} |" for name, reason in LEFT_OUT.items()]
    for domain in DOMAINS:
        lines += ["", f"## {domain}", "", "| Operator | Opsets | Defined in |", "|---|---|---|"]
        lines += [
            f"| {key[1]} | {', '.join(opsets.get(key, ['1']))} "
            f"| {sources.get(key, '**not supported**')} |"
            for key in sorted({*opsets, *sources})
            if key[0] == domain
        ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
