"""Text and speech transformers, with dynamic batch and lengths and attention spelled out."""

import transformers
from numpy.random import default_rng
from torch import Tensor, nn
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from bench.zoo import inputs
from bench.zoo.pytorch import weights
from bench.zoo.pytorch.export import BATCH, Export

TOKENS = BATCH | {1: "length"}


class Bert(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bert = transformers.BertModel(transformers.BertConfig(attn_implementation="eager"))

    def forward(self, ids: Tensor, mask: Tensor, segments: Tensor) -> tuple[Tensor, Tensor]:
        result = self.bert(input_ids=ids, attention_mask=mask, token_type_ids=segments)
        return result.last_hidden_state, result.pooler_output


class Decoder(nn.Module):
    """A language model whose cache of keys and values goes in and out as plain tensors."""

    def __init__(self, config: transformers.PretrainedConfig) -> None:
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_config(
            config, attn_implementation="eager"
        )

    def forward(self, ids: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> list[Tensor]:
        cache = transformers.DynamicCache()
        for index, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, index)
            # An update concatenates onto an empty tensor, which the trace would record.
            cache.layers[index].keys = keys
            cache.layers[index].values = values
        result = self.model(
            input_ids=ids, attention_mask=mask, position_ids=positions, past_key_values=cache
        )
        present = [part for layer in cache.layers for part in (layer.keys, layer.values)]
        return [result.logits, *present]


def bert_base() -> Export:
    model = Bert()
    # At a gain of one, twelve random layers average all tokens into nearly the same vector.
    weights.randomise(model, gain=0.5)
    example = inputs.bert_tokens(default_rng(0), length=24, batch=2)
    outputs = {"last_hidden_state": TOKENS, "pooler_output": BATCH}
    return Export(model, example, dict.fromkeys(example, TOKENS), outputs)


def gpt2() -> Export:
    return _decoder(transformers.GPT2Config(), inputs.GPT2)


def llama() -> Export:
    shape = inputs.LLAMA
    heads = 3 * shape.key_heads
    config = transformers.LlamaConfig(
        vocab_size=shape.vocabulary,
        num_hidden_layers=shape.layers,
        num_attention_heads=heads,
        num_key_value_heads=shape.key_heads,
        hidden_size=heads * shape.head_size,
        intermediate_size=1536,
    )
    return _decoder(config, shape)


def whisper_tiny_encoder() -> Export:
    model = WhisperEncoder(transformers.WhisperConfig(attn_implementation="eager"))
    weights.randomise(model)
    example = inputs.normal(default_rng(0), "input_features", (1, 80, 3000))
    return Export(model, example, {"input_features": BATCH}, {"last_hidden_state": BATCH})


def _decoder(config: transformers.PretrainedConfig, shape: inputs.DecoderShape) -> Export:
    model = Decoder(config)
    weights.randomise(model)
    return Export(
        model,
        inputs.decoder_step(default_rng(0), shape, length=5, past=7, batch=2),
        inputs={
            "input_ids": TOKENS,
            "attention_mask": BATCH | {1: "total_length"},
            "position_ids": TOKENS,
            **dict.fromkeys(shape.cache_names("past_key_values"), BATCH | {2: "past_length"}),
        },
        outputs={
            "logits": TOKENS,
            **dict.fromkeys(shape.cache_names("present"), BATCH | {2: "total_length"}),
        },
    )
