"""Language models as onnxruntime-genai's builder writes them for a CPU.

Each family has a tiny model with random weights. A name with a slash is a model of the hub.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from bench.zoo.environments import BUILDER
from bench.zoo.folders import MODELS

VOCABULARY = 256

_TINY = {
    "vocab_size": VOCABULARY,
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 1024,
    "initializer_range": 0.1,
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": 1,
}
_HEAD = {"head_dim": 32}
_WINDOW = _HEAD | {"sliding_window": 16, "layer_types": ["sliding_attention", "full_attention"]}
_LFM2 = {"layer_types": ["conv", "full_attention"]}
_EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 64}
_LONG_ROPE = dict.fromkeys(("type", "rope_type"), "longrope")
_LONG_ROPE_FACTORS = {"short_factor": [1.0] * 16, "long_factor": [3.0] * 16}
_QWEN3_5 = _HEAD | {
    "layer_types": ["linear_attention", "full_attention"],
    **{"linear_num_key_heads": 2, "linear_num_value_heads": 4},
    **{"linear_key_head_dim": 32, "linear_value_head_dim": 32},
    "rope_parameters": {
        **{"rope_type": "default", "rope_theta": 1e4, "partial_rotary_factor": 0.5},
        **{"mrope_section": [3, 3, 2], "mrope_interleaved": True},
    },
}
_GEMMA4 = _WINDOW | {"global_head_dim": 64, "num_global_key_value_heads": 1}
_GEMMA4 |= {"hidden_size_per_layer_input": 0, "attention_k_eq_v": True}

# For each family: its class in transformers, and what its configuration has beside `_TINY`.
FAMILIES: dict[str, tuple[str, dict[str, Any]]] = {
    "ernie": ("Ernie4_5ForCausalLM", _HEAD),
    "gemma": ("GemmaForCausalLM", _HEAD),
    "gemma2": ("Gemma2ForCausalLM", _WINDOW),
    "gemma3": ("Gemma3ForCausalLM", _WINDOW),
    "gemma4": ("Gemma4UnifiedForConditionalGeneration", _GEMMA4),
    "gemma4_moe": (
        "Gemma4ForConditionalGeneration",
        _GEMMA4 | _EXPERTS | {"enable_moe_block": True, "top_k_experts": 2},
    ),
    "gpt_oss": ("GptOssForCausalLM", _WINDOW | {"num_local_experts": 4, "num_experts_per_tok": 2}),
    "granite": ("GraniteForCausalLM", {"logits_scaling": 2.0, "residual_multiplier": 0.5}),
    "granite_moe": (
        "GraniteMoeHybridForCausalLM",
        {"layer_types": ["attention"] * 2, "num_local_experts": 4, "mamba_n_heads": 4}
        | {"shared_intermediate_size": 64, "position_embedding_type": "rope"},
    ),
    "hunyuan": ("HunYuanDenseV1ForCausalLM", _HEAD),
    "lfm2": ("Lfm2ForCausalLM", _LFM2),
    "lfm2_moe": ("Lfm2MoeForCausalLM", _LFM2 | _EXPERTS | {"num_dense_layers": 1}),
    "llama": ("LlamaForCausalLM", {"tie_word_embeddings": True}),
    "mistral": ("MistralForCausalLM", _HEAD | {"sliding_window": 16}),
    "nemotron": ("NemotronForCausalLM", _HEAD),
    "olmo": ("OlmoForCausalLM", {}),
    "phi": ("PhiForCausalLM", {}),
    "phi3": ("Phi3ForCausalLM", {"original_max_position_embeddings": 1024}),
    "phi3_long": (
        "Phi3ForCausalLM",
        {"max_position_embeddings": 4096, "original_max_position_embeddings": 2048}
        | {"rope_parameters": _LONG_ROPE | _LONG_ROPE_FACTORS},
    ),
    "qwen2": ("Qwen2ForCausalLM", {}),
    "qwen3": ("Qwen3ForCausalLM", _HEAD),
    "qwen3_5": ("Qwen3_5ForConditionalGeneration", _QWEN3_5),
    "qwen3_5_moe": (
        "Qwen3_5MoeForConditionalGeneration",
        _QWEN3_5 | _EXPERTS | {"shared_expert_intermediate_size": 64},
    ),
    # The builder fails on a layer without a rotary embedding.
    "smollm3": ("SmolLM3ForCausalLM", {"no_rope_layers": [1, 1]}),
}

# The builder reads these configurations as an older transformers had them.
_GEMMA4_AS_BEFORE = {"allow_global_per_layer_attribute_access": True} | _GEMMA4
_AS_BEFORE: dict[str, dict[str, Any]] = {
    "gemma3": {
        "rope_parameters": {"rope_type": "default", "rope_theta": 1e6},
        "rope_local_base_freq": 1e4,
    },
    "gemma4": _GEMMA4_AS_BEFORE,
    "gemma4_moe": _GEMMA4_AS_BEFORE,
}


def built(name: str, precision: str) -> Path:
    """Makes the folder if it is missing, and for a tiny model those of all families."""
    if not _folder(name, precision).exists():
        names = list(FAMILIES) if name in FAMILIES else [name]
        BUILDER.run_module("bench.zoo.built", precision, *names)
    return _folder(name, precision)


def _folder(name: str, precision: str) -> Path:
    return MODELS / f"built-{name.replace('/', '--')}-{precision}"


def _save_tiny(name: str, folder: Path) -> None:
    import tokenizers
    import torch
    import transformers

    architecture, own = FAMILIES[name]
    kind, settings = getattr(transformers, architecture), _TINY | own
    if architecture.endswith("ForConditionalGeneration"):
        vision = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2}
        others = {"vision_config": vision} if name.startswith("qwen") else {}
        settings = {"text_config": settings, **others}
    torch.manual_seed(0)
    model = kind(kind.config_class(**settings))
    for parameter in model.parameters():
        if parameter.ndim == 1:  # Biases and gains, which start as all zeros or ones.
            parameter.data += 0.1 * torch.randn_like(parameter)
    weights = model.state_dict()
    for key in [x for x in weights if name == "gpt_oss" and x.endswith(("up_proj", "down_proj"))]:
        # Its experts are published in MXFP4, and the builder reads them only so.
        experts, depth, columns = weights[key].shape
        blocks = (experts, columns, depth // 32)
        weights[f"{key}_blocks"] = torch.randint(256, (*blocks, 16), dtype=torch.uint8)
        weights[f"{key}_scales"] = torch.randint(121, 124, blocks, dtype=torch.uint8)
    model.save_pretrained(folder, state_dict=weights)
    words = tokenizers.models.WordLevel({f"w{i}": i for i in range(VOCABULARY)}, "w2")
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(words), bos_token="w0", eos_token="w1"
    ).save_pretrained(folder)


def _build(name: str, precision: str) -> None:
    import torch  # noqa: F401 # It needs its own libstdc++, so it has to load first.

    with tempfile.TemporaryDirectory(dir=MODELS) as scratch:
        source, draft = Path(scratch, "source"), Path(scratch, "draft")
        if name in FAMILIES:
            _save_tiny(name, source)
        else:
            from huggingface_hub import snapshot_download

            source = Path(snapshot_download(name, allow_patterns=["*.json", "model.safetensors"]))
        from onnxruntime_genai.models import builder

        arguments = (None, str(source), str(draft), precision, "cpu", f"{scratch}/cache")
        options = builder.parse_extra_options(*arguments, ["hf_token=false"])
        config = options["hf_details"]["hf_config"]
        for each in (config, config.get_text_config()):
            vars(each).update(_AS_BEFORE.get(name, {}))
        builder.create_model(*arguments, **options)
        draft.replace(_folder(name, precision))


if __name__ == "__main__":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    MODELS.mkdir(parents=True, exist_ok=True)
    chosen_precision, *wanted = sys.argv[1:]
    for each in wanted:
        if not _folder(each, chosen_precision).exists():
            _build(each, chosen_precision)
