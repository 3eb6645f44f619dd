"""Models whose layers differ from a classifier's: dense outputs, audio and video."""

import torch
import torchvision
from numpy.random import default_rng
from torch import Tensor, nn
from torch.nn import functional

from bench.zoo.inputs import normal
from bench.zoo.pytorch import weights
from bench.zoo.pytorch.export import BATCH, Export


class Segmenter(nn.Module):
    """DeepLabV3 on MobileNetV3: dilated and depthwise convolutions, and a large Resize."""

    def __init__(self) -> None:
        super().__init__()
        self.net = torchvision.models.get_model(
            "deeplabv3_mobilenet_v3_large", weights_backbone=None
        )

    def forward(self, pixels: Tensor) -> Tensor:
        return self.net(pixels)["out"]


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + 0.3 * super().forward(x)


class UNet(nn.Module):
    """Three levels, joined by transposed convolutions, with one channel in and two out."""

    def __init__(self) -> None:
        super().__init__()

        def pair(inputs: int, outputs: int) -> nn.Module:
            first, second = (nn.Conv2d(size, outputs, 3, padding=1) for size in (inputs, outputs))
            return nn.Sequential(first, nn.ReLU(), second, nn.ReLU())

        widths = (64, 32, 16)
        self.down = nn.ModuleList([pair(1, 16), pair(16, 32), pair(32, 64)])
        self.bottom = pair(64, 128)
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths)
        self.merge = nn.ModuleList(pair(2 * width, width) for width in widths)
        self.head = nn.Conv2d(16, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for level in self.down:
            skips.append(level(x))
            x = functional.max_pool2d(skips[-1], 2)
        x = self.bottom(x)
        for up, merge in zip(self.up, self.merge, strict=True):
            x = merge(torch.cat([skips.pop(), up(x)], dim=1))
        return self.head(x)


def segmenter() -> Export:
    return _prepare(Segmenter(), "pixels", (3, 520, 520), gain=2)


def unet() -> Export:
    return _prepare(UNet(), "pixels", (1, 256, 256), gain=2)


def super_resolution() -> Export:
    """EDSR with four blocks, which doubles an image's size."""

    def conv(inputs: int, outputs: int) -> nn.Module:
        return nn.Conv2d(inputs, outputs, 3, padding=1)

    blocks = [Residual(conv(64, 64), nn.ReLU(), conv(64, 64)) for _ in range(4)]
    model = nn.Sequential(conv(3, 64), *blocks, conv(64, 256), nn.PixelShuffle(2), conv(64, 3))
    return _prepare(model, "pixels", (3, 128, 128))


def vocoder() -> Export:
    """HiFi-GAN's generator, narrow: 80 mel bands to 256 samples a frame."""
    layers: list[nn.Module] = [nn.Conv1d(80, 256, 7, padding=3)]
    for width, factor in ((128, 8), (64, 8), (32, 4)):
        layers.append(nn.LeakyReLU(0.1))
        layers.append(nn.ConvTranspose1d(2 * width, width, 2 * factor, factor, factor // 2))
        for size, dilation in ((3, 1), (5, 2), (7, 12)):
            conv = nn.Conv1d(width, width, size, dilation=dilation, padding=size // 2 * dilation)
            layers.append(Residual(nn.LeakyReLU(0.1), conv))
    model = nn.Sequential(*layers, nn.LeakyReLU(0.1), nn.Conv1d(32, 1, 7, padding=3), nn.Tanh())
    return _prepare(model, "bands", (80, 100))


def video() -> Export:
    """A ResNet-18 of 3-D convolutions."""
    return _prepare(torchvision.models.get_model("r3d_18"), "frames", (3, 8, 112, 112), gain=2)


def _prepare(model: nn.Module, name: str, shape: tuple[int, ...], gain: float = 1) -> Export:
    example = normal(default_rng(0), name, (2, *shape))
    weights.randomise(model, gain)
    weights.calibrate(model, torch.from_numpy(example[name]))
    return Export(model, example, {name: BATCH}, {"result": BATCH})
