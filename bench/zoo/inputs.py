"""Generators of model inputs. Each draws from the generator it is given, so a seed fixes it."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Feed: TypeAlias = dict[str, Array]

BERT_VOCABULARY = 30522
TREE_FEATURES = 32
CALIBRATION_IMAGES = 6  # for the batch norms of a network with random weights


@dataclass(frozen=True)
class DecoderShape:
    """What a decoder's inputs need to know of its architecture."""

    vocabulary: int
    layers: int
    key_heads: int
    head_size: int
    takes_positions: bool = True

    def cache_names(self, prefix: str) -> list[str]:
        return [f"{prefix}.{i}.{part}" for i in range(self.layers) for part in ("key", "value")]


GPT2 = DecoderShape(vocabulary=50257, layers=12, key_heads=12, head_size=64)
LLAMA = DecoderShape(vocabulary=16384, layers=8, key_heads=3, head_size=64)
LLAMA_1B = DecoderShape(
    vocabulary=128256, layers=16, key_heads=8, head_size=64, takes_positions=False
)


def normal(rng: Generator, name: str, shape: tuple[int, ...]) -> Feed:
    return {name: rng.standard_normal(shape, dtype=np.float32)}


def images(rng: Generator, height: int, width: int | None = None, batch: int = 1) -> Feed:
    """Noise at several scales: all white noise looks alike to a network that pools."""
    width = width or height
    grains = (1, 4, 16, 64)
    pixels = np.zeros((batch, 3, height, width), np.float32)
    for grain in grains:
        shape = (batch, 3, height // grain + 1, width // grain + 1)
        noise = rng.standard_normal(shape, dtype=np.float32)
        pixels += noise.repeat(grain, axis=2).repeat(grain, axis=3)[..., :height, :width]
    return {"pixels": pixels / len(grains) ** 0.5}


def channels_last_images(rng: Generator, size: int, batch: int = 1) -> Feed:
    pixels = images(rng, size, batch=batch)["pixels"]
    return {"pixels": np.ascontiguousarray(pixels.transpose(0, 2, 3, 1))}


def bert_tokens(rng: Generator, length: int, batch: int = 1) -> Feed:
    """Random tokens in two segments. Each row ends in padding, so that the mask matters."""
    positions = np.tile(np.arange(length), (batch, 1))
    used = length - rng.integers(1, length // 8 + 2, (batch, 1))
    return {
        "input_ids": rng.integers(BERT_VOCABULARY, size=(batch, length)),
        "attention_mask": (positions < used).astype(np.int64),
        "token_type_ids": (positions >= used // 2).astype(np.int64),
    }


def decoder_step(
    rng: Generator, shape: DecoderShape, length: int, past: int, batch: int = 1
) -> Feed:
    """`length` new tokens after `past` cached ones; a prompt has an empty cache."""
    feed: Feed = {
        "input_ids": rng.integers(shape.vocabulary, size=(batch, length)),
        "attention_mask": np.ones((batch, past + length), np.int64),
    }
    if shape.takes_positions:
        feed["position_ids"] = np.tile(np.arange(past, past + length), (batch, 1))
    for name in shape.cache_names("past_key_values"):
        feed |= normal(rng, name, (batch, shape.key_heads, past, shape.head_size))
    return feed
