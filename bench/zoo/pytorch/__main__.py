"""`python -m bench.zoo.pytorch NAME FILE` exports one model."""

import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch

from bench.zoo.pytorch import detection, families, language, small, vision
from bench.zoo.pytorch.export import Export

EXPORTS: dict[str, Callable[[], Export]] = {
    "resnet50": vision.resnet50,
    "resnet50_any_size": lambda: vision.any_image_size(vision.resnet50()),
    "resnet50_dynamo": lambda: replace(vision.resnet50(), dynamo=True),
    "resnet50_trained": vision.trained_resnet50,
    "resnet101": lambda: vision.from_torchvision("resnet101"),
    "resnet152": lambda: vision.from_torchvision("resnet152"),
    "resnet50v2": lambda: vision.from_timm("resnetv2_50", 224),
    "resnet101v2": lambda: vision.from_timm("resnetv2_101", 224),
    "resnet152v2": lambda: vision.from_timm("resnetv2_152", 224),
    "vgg16": lambda: vision.from_torchvision("vgg16"),
    "vgg19": lambda: vision.from_torchvision("vgg19"),
    "densenet121": lambda: vision.from_torchvision("densenet121"),
    "densenet169": lambda: vision.from_torchvision("densenet169"),
    "densenet201": lambda: vision.from_torchvision("densenet201"),
    "mobilenetv2": lambda: vision.from_torchvision("mobilenet_v2"),
    "efficientnet_b0": lambda: vision.from_torchvision("efficientnet_b0"),
    "vit_b32": lambda: vision.from_torchvision("vit_b_32", gain=1.0),
    "inceptionv3": lambda: vision.from_timm("inception_v3", 299),
    "inception_resnetv2": lambda: vision.from_timm("inception_resnet_v2", 299),
    "xception": lambda: vision.from_timm("legacy_xception", 299),
    "nasnet_large": lambda: vision.from_timm("nasnetalarge", 331),
    "yolov4": vision.yolov4,
    "yolov4_backbone": vision.yolov4_backbone,
    "resnext50": lambda: vision.from_torchvision("resnext50_32x4d"),
    "convnext_tiny": lambda: vision.from_torchvision("convnext_tiny", gain=1.0),
    "swin_tiny": lambda: vision.from_torchvision("swin_t", gain=1.0),
    "deeplabv3": families.segmenter,
    "unet": families.unet,
    "edsr": families.super_resolution,
    "hifigan": families.vocoder,
    "r3d18": families.video,
    "mask_rcnn": detection.mask_rcnn,
    "bert_base": language.bert_base,
    "bert_base_dynamo": lambda: replace(language.bert_base(), dynamo=True),
    "gpt2": language.gpt2,
    "llama": language.llama,
    "whisper_encoder": language.whisper_tiny_encoder,
    "mlp": small.mlp,
    "mnist": small.mnist,
    "lstm": lambda: small.recurrent(torch.nn.LSTM),
    "gru": lambda: small.recurrent(torch.nn.GRU),
}

if __name__ == "__main__":
    name, path = sys.argv[1:]
    # The tracer warns of every shape check that it meets; the zoo's tests try other shapes.
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    EXPORTS[name]().write(Path(path))
