"""The models in plain PyTorch, with random weights, so that both engines can run the same ones."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


def _conv(inputs: int, outputs: int, side: int, stride: int = 1) -> nn.Conv2d:
    """Its batch normalisation counts as folded in."""
    conv = nn.Conv2d(inputs, outputs, side, stride, side // 2)
    nn.init.normal_(conv.weight, std=(inputs * side * side) ** -0.5)
    return conv


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *(_conv(inputs, width, 1), nn.ReLU(), _conv(width, width, 3, stride), nn.ReLU()),
            _conv(width, 4 * width, 1),
        )
        self.skip = _conv(inputs, 4 * width, 1, stride) if inputs != 4 * width else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.body(x) + self.skip(x))


def resnet50() -> nn.Module:
    layers: list[nn.Module] = [_conv(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    inputs = 64
    for stage, count in enumerate((3, 4, 6, 3)):
        for block in range(count):
            layers.append(Bottleneck(inputs, 64 << stage, 2 if stage and not block else 1))
            inputs = 256 << stage
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, 1000))


def _heads(x: Tensor, size: int) -> Tensor:
    return x.reshape(x.shape[0], x.shape[1], -1, size).transpose(1, 2)


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(queries, keys, values).transpose(1, 2).flatten(2)


class EncoderLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.projections = nn.ModuleList(nn.Linear(width, width) for _ in range(4))
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        *three, output = self.projections
        x = self.norms[0](
            x + output(_attend(*(_heads(each(x), x.shape[2] // 12) for each in three)))
        )
        return self.norms[1](x + self.mlp(x))


class Encoder(nn.Module):
    """BERT's layers, after an embedding of tokens or of patches. It gives the first position."""

    def __init__(self, embedding: nn.Module, length: int, width: int, layers: int) -> None:
        super().__init__()
        self.embedding = embedding
        self.positions = nn.Parameter(torch.randn(length, width))
        self.layers = nn.Sequential(*(EncoderLayer(width) for _ in range(layers)))

    def forward(self, x: Tensor) -> Tensor:
        x = self.embedding(x)
        tokens = x.flatten(2).transpose(1, 2) if x.ndim == 4 else x
        return self.layers(tokens + self.positions)[:, 0]


WIDTH, HEAD, KEY_HEADS, LAYERS, INNER, VOCABULARY, PAST = 576, 64, 3, 30, 1536, 49152, 128


def _normalized(x: Tensor) -> Tensor:
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-5)


class DecoderLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Linear(WIDTH, WIDTH + 2 * KEY_HEADS * HEAD, bias=False)
        self.output = nn.Linear(WIDTH, WIDTH, bias=False)
        self.gate_and_up = nn.Linear(WIDTH, 2 * INNER, bias=False)
        self.down = nn.Linear(INNER, WIDTH, bias=False)

    def forward(self, x: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        q, k, v = self.qkv(_normalized(x)).split([WIDTH, KEY_HEADS * HEAD, KEY_HEADS * HEAD], -1)
        keys, values = (
            torch.cat([keys, _heads(k, HEAD)], 2),
            torch.cat([values, _heads(v, HEAD)], 2),
        )
        # For one token, the heads that share their keys are the rows of one product.
        mixed = functional.scaled_dot_product_attention(
            q.reshape(x.shape[0], KEY_HEADS, -1, HEAD), keys, values
        )
        x = x + self.output(mixed.reshape(x.shape))
        gate, up = self.gate_and_up(_normalized(x)).chunk(2, -1)
        return x + self.down(functional.silu(gate) * up), keys, values


class Decoder(nn.Module):
    """A step of SmolLM2-135M's shape, without its rotary embedding."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.ModuleList(DecoderLayer() for _ in range(LAYERS))
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)

    def forward(self, ids: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        x, present = self.embedding(ids), []
        for i, layer in enumerate(self.layers):
            x, *cache = layer(x, past[2 * i], past[2 * i + 1])
            present += cache
        return self.head(_normalized(x)), *present


class Model(NamedTuple):
    make: Callable[[], nn.Module]
    inputs: Callable[[int], list[Tensor]]
    """For a batch. Any after the first are a KV cache, which stays on the device."""


def _images(batch: int) -> list[Tensor]:
    return [torch.randn(batch, 3, 224, 224)]


def _text_encoder(width: int, layers: int) -> Model:
    return Model(
        lambda: Encoder(nn.Embedding(30522, width), 128, width, layers),
        lambda batch: [torch.randint(30522, (batch, 128))],
    )


def _step(batch: int) -> list[Tensor]:
    cache = [torch.randn(batch, KEY_HEADS, PAST, HEAD) for _ in range(2 * LAYERS)]
    return [torch.randint(VOCABULARY, (batch, 1)), *cache]


MODELS = {
    "resnet50": Model(resnet50, _images),
    "bert_base": _text_encoder(768, 12),
    "minilm": _text_encoder(384, 6),
    "vit_b32": Model(lambda: Encoder(nn.Conv2d(3, 768, 32, 32), 49, 768, 12), _images),
    "decoder": Model(Decoder, _step),
}
