"""Trains digits.onnx. It needs PyTorch, so run it in the exporters' environment:

"$(python -m bench.zoo exporters)" samples/digits/train.py
"""

import digits
import torch
from torch import nn

EPOCHS = 40
BATCH_SIZE = 64
NOISE = 0.1  # added to the pixels, as there are only 1,437 images to learn from


def network() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Dropout(0.3),
        nn.Linear(32 * 4 * 4, 10),
    )


def train(model: nn.Module) -> None:
    pixels, labels = map(torch.from_numpy, digits.load(held_out=False))
    optimiser = torch.optim.AdamW(model.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(labels)).split(BATCH_SIZE):
            noisy = pixels[batch] + NOISE * torch.randn_like(pixels[batch])
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(noisy), labels[batch]).backward()
            optimiser.step()
        schedule.step()
    model.eval()


def accuracy(model: nn.Module) -> float:
    pixels, labels = map(torch.from_numpy, digits.load(held_out=True))
    return float((model(pixels).argmax(dim=1) == labels).float().mean())


def export(model: nn.Module) -> None:
    torch.onnx.export(
        nn.Sequential(*model.children(), nn.Softmax(dim=1)).eval(),
        (torch.zeros(1, 1, 8, 8),),
        str(digits.MODEL),
        input_names=["pixels"],
        output_names=["probabilities"],
        dynamic_axes={"pixels": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        dynamo=False,  # the newer exporter records stack traces, with this machine's paths
    )


def main() -> None:
    torch.manual_seed(0)
    model = network()
    train(model)
    export(model)
    print(f"Wrote {digits.MODEL.name}: {accuracy(model):.1%} right on the held-out digits")


if __name__ == "__main__":
    main()
