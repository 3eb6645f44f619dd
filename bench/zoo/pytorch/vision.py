"""Image models from torchvision and timm, all with a dynamic batch."""

from dataclasses import replace

import timm
import torch
import torchvision
from numpy.random import default_rng
from torch import nn

from bench.zoo.inputs import CALIBRATION_IMAGES, images
from bench.zoo.pytorch import weights, yolo
from bench.zoo.pytorch.export import BATCH, Export

RELU_GAIN = 2.0  # a ReLU halves the variance


def from_torchvision(name: str, gain: float = RELU_GAIN) -> Export:
    return _prepare(torchvision.models.get_model(name), 224, ["logits"], gain)


def resnet50() -> Export:
    """The one that is also quantised."""
    export = from_torchvision("resnet50")
    batch = torch.from_numpy(export.example["pixels"])
    weights.centre(export.module, export.module.fc, batch)
    return export


def from_timm(name: str, size: int) -> Export:
    return _prepare(timm.create_model(name), size, ["logits"])


def trained_resnet50() -> Export:
    model = timm.create_model("resnet50.a1_in1k", pretrained=True)
    return Export(model, images(default_rng(0), 224, batch=2), {"pixels": BATCH}, {"logits": BATCH})


def any_image_size(export: Export) -> Export:
    return replace(export, inputs={"pixels": BATCH | {2: "height", 3: "width"}})


def yolov4() -> Export:
    return _prepare(yolo.YoloV4(), 416, ["boxes_8", "boxes_16", "boxes_32"])


def yolov4_backbone() -> Export:
    return _prepare(yolo.backbone(), 416, ["features_8", "features_16", "features_32"])


def _prepare(model: nn.Module, size: int, outputs: list[str], gain: float = RELU_GAIN) -> Export:
    rng = default_rng(0)
    weights.randomise(model, gain)
    calibration = images(rng, size, batch=CALIBRATION_IMAGES)
    weights.calibrate(model, torch.from_numpy(calibration["pixels"]))
    # Two images, since an exporter may take an extent of one for a constant.
    example = images(rng, size, batch=2)
    return Export(model, example, {"pixels": BATCH}, dict.fromkeys(outputs, BATCH))
