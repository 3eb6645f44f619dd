"""The suite. A case is a model, the inputs to run it on, and how exact the answer must be."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Flag, auto
from functools import partial
from pathlib import Path
from typing import TypeAlias

from numpy.random import Generator, default_rng

from bench.zoo.inputs import (
    GPT2,
    LLAMA,
    LLAMA_1B,
    TREE_FEATURES,
    Feed,
    bert_tokens,
    channels_last_images,
    decoder_step,
    images,
    normal,
)
from bench.zoo.minilm import sentences
from bench.zoo.models import model_file
from bench.zoo.tolerance import DEEP, F16, F32, INT16, QUANTISED, Tolerance

Draw: TypeAlias = Callable[[Generator], Feed]


class Mode(Flag):
    """What a benchmark opts into, with the engines that offer it."""

    PLAIN = 0
    TIED = auto()
    F16_WEIGHTS = auto()
    BF16 = auto()
    INT16 = auto()
    TUNED = auto()


@dataclass(frozen=True)
class Case:
    name: str
    model: str
    draw: Draw
    tolerance: Tolerance = F32
    mode: Mode = Mode.PLAIN

    def model_file(self) -> Path:
        """Makes the file if it is missing, which may take minutes."""
        return model_file(self.model)

    def inputs(self, seed: int = 1) -> Feed:
        """Seed 0 is left to calibration."""
        return self.draw(default_rng(seed))


def _images(height: int, width: int | None = None, batch: int = 1) -> Draw:
    return partial(images, height=height, width=width, batch=batch)


def _channels_last(size: int) -> Draw:
    return partial(channels_last_images, size=size)


def _normal(name: str, *shape: int) -> Draw:
    return partial(normal, name=name, shape=shape)


_BERT_128 = partial(bert_tokens, length=128)
_SENTENCE_16 = partial(sentences, length=16)
_SENTENCES_8X64 = partial(sentences, batch=8, length=64)
_GPT2_DECODE = partial(decoder_step, shape=GPT2, length=1, past=256)
_LLAMA_PROMPT = partial(decoder_step, shape=LLAMA, length=64, past=0)
_LLAMA_DECODE = partial(decoder_step, shape=LLAMA, length=1, past=256)
_DECODER_STEP = partial(decoder_step, shape=LLAMA_1B, length=1, past=128)

GROUPS: dict[str, list[Case]] = {
    "vision": [
        Case("resnet50", "resnet50", _images(224)),
        Case("resnet50_batch8", "resnet50", _images(224, batch=8)),
        Case("vgg16", "vgg16", _images(224)),
        Case("densenet121", "densenet121", _images(224), DEEP),
        Case("inceptionv3", "inceptionv3", _images(299), DEEP),
        Case("xception", "xception", _images(299), DEEP),
        Case("nasnet_large", "nasnet_large", _images(331), DEEP),
        Case("mobilenetv2", "mobilenetv2", _images(224)),
        Case("efficientnet_b0", "efficientnet_b0", _images(224)),
        Case("yolov4", "yolov4", _images(416), DEEP),
        Case("yolov4_backbone", "yolov4_backbone", _images(416), DEEP),
    ],
    "more_vision": [
        Case("keras_resnet50v2", "keras_resnet50v2", _channels_last(224)),
        Case("keras_densenet121", "keras_densenet121", _channels_last(224), DEEP),
        Case("keras_inceptionv3", "keras_inceptionv3", _channels_last(299), DEEP),
        Case("keras_xception", "keras_xception", _channels_last(299), DEEP),
        Case("resnet50_trained", "resnet50_trained", _images(224)),
        Case("resnet101", "resnet101", _images(224), DEEP),
        Case("resnet152", "resnet152", _images(224), DEEP),
        Case("resnet50v2", "resnet50v2", _images(224)),
        Case("resnet101v2", "resnet101v2", _images(224), DEEP),
        Case("resnet152v2", "resnet152v2", _images(224), DEEP),
        Case("vgg19", "vgg19", _images(224)),
        Case("densenet169", "densenet169", _images(224), DEEP),
        Case("densenet201", "densenet201", _images(224), DEEP),
        Case("inception_resnetv2", "inception_resnetv2", _images(299), DEEP),
    ],
    "families": [
        Case("deeplabv3", "deeplabv3", _normal("pixels", 1, 3, 520, 520), DEEP),
        Case("unet", "unet", _normal("pixels", 1, 1, 256, 256)),
        Case("edsr", "edsr", _normal("pixels", 1, 3, 128, 128)),
        Case("swin_tiny", "swin_tiny", _images(224)),
        Case("resnext50", "resnext50", _images(224), DEEP),
        Case("convnext_tiny", "convnext_tiny", _images(224)),
        Case("hifigan", "hifigan", _normal("bands", 1, 80, 100)),
        Case("r3d18", "r3d18", _normal("frames", 1, 3, 8, 112, 112)),
    ],
    "transformers": [
        Case("bert_base", "bert_base", _BERT_128),
        Case("minilm_16", "minilm", _SENTENCE_16),
        Case("minilm_8x64", "minilm", _SENTENCES_8X64),
        Case("vit_b32", "vit_b32", _images(224)),
        Case("gpt2_prompt", "gpt2", partial(decoder_step, shape=GPT2, length=64, past=0)),
        Case("gpt2_decode", "gpt2", _GPT2_DECODE),
        Case("whisper_encoder", "whisper_encoder", _normal("input_features", 1, 80, 3000)),
    ],
    "small": [
        Case("mlp", "mlp", _normal("features", 1, 32)),
        Case("mnist", "mnist", _normal("pixels", 1, 1, 28, 28)),
        Case("lstm", "lstm", _normal("steps", 1, 8, 32)),
        Case("gru", "gru", _normal("steps", 1, 8, 32)),
        Case("lightgbm_1", "lightgbm", _normal("features", 1, TREE_FEATURES)),
        Case("lightgbm_1000", "lightgbm", _normal("features", 1000, TREE_FEATURES)),
        Case("random_forest_1", "random_forest", _normal("features", 1, TREE_FEATURES)),
        Case("random_forest_1000", "random_forest", _normal("features", 1000, TREE_FEATURES)),
    ],
    "quantised": [
        Case("minilm_int8_16", "minilm_int8", _SENTENCE_16, QUANTISED),
        Case("minilm_int8_8x64", "minilm_int8", _SENTENCES_8X64, QUANTISED),
        Case("resnet50_int8", "resnet50_int8", _images(224), QUANTISED),
        Case("llama_int4_prompt", "llama_int4", _LLAMA_PROMPT, QUANTISED),
        Case("llama_int4_decode", "llama_int4", _LLAMA_DECODE, QUANTISED),
        Case("llama_int4_level4_prompt", "llama_int4_level4", _LLAMA_PROMPT, QUANTISED),
        Case("llama_int4_level4_decode", "llama_int4_level4", _LLAMA_DECODE, QUANTISED),
    ],
    "decoder": [
        Case("decoder_step", "decoder", _DECODER_STEP, QUANTISED),
    ],
    "opt_in": [
        Case("gpt2_decode_tied", "gpt2", _GPT2_DECODE, F32, Mode.TIED),
        Case("gpt2_decode_tied_f16", "gpt2", _GPT2_DECODE, F16, Mode.TIED | Mode.F16_WEIGHTS),
    ],
    # Other spellings of models above, each to be compared with its twin.
    "twins": [
        Case("resnet50_dynamo", "resnet50_dynamo", _images(224)),
        Case("bert_base_dynamo", "bert_base_dynamo", _BERT_128),
        Case("resnet50_any_size", "resnet50_any_size", _images(224)),
        Case("resnet50_193x311", "resnet50_any_size", _images(193, 311)),
        Case("minilm_f16_16", "minilm_f16", _SENTENCE_16, F16),
        Case("llama_prompt", "llama", _LLAMA_PROMPT),
        Case("llama_decode", "llama", _LLAMA_DECODE),
    ],
}


def _in_mode(mode: Mode, names: Iterable[str], tolerance: Tolerance | None = None) -> None:
    """Adds a group that is named after `mode`, with a twin of each of these cases."""
    plain = {case.name: case for group in GROUPS.values() for case in group}
    word = str(mode.name).lower()
    GROUPS[word] = [
        replace(case, name=f"{case.name}_{word}", mode=mode, tolerance=tolerance or case.tolerance)
        for case in (plain[name] for name in names)
    ]


_DENSE = ("bert_base", "vit_b32", "minilm_8x64", "resnet50", "xception", "whisper_encoder")
_in_mode(Mode.INT16, (*_DENSE, "minilm_16", "mobilenetv2"), INT16)
_in_mode(Mode.BF16, _DENSE, QUANTISED)
_in_mode(Mode.TUNED, (*_DENSE, "minilm_16", "mobilenetv2", "efficientnet_b0", "resnet50_int8"))

CASES = {case.name: case for group in GROUPS.values() for case in group}


def _named(name: str) -> list[Case]:
    """The cases that a case's name, a group's name or "all" stands for."""
    if name == "all":
        return list(CASES.values())
    if name in GROUPS:
        return GROUPS[name]
    if name in CASES:
        return [CASES[name]]
    raise SystemExit(f"No case or group is named {name!r}; see `python -m bench.zoo list`.")


def select(names: Iterable[str]) -> list[Case]:
    """The named cases in order, each once."""
    return list(dict.fromkeys(case for name in names for case in _named(name)))


def with_models(names: Iterable[str]) -> list[Case]:
    """The same, with their models made, so that no exporter talks in the middle of a table."""
    cases = select(names)
    for case in cases:
        case.model_file()
    return cases
