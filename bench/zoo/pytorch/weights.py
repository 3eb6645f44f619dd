"""Random weights that keep a signal alive from a network's input to its output.

The frameworks' own initialisation does not: torchvision's ViT then outputs exactly zero and
MobileNetV2 about 1e-9, and any two engines agree on them.
"""

import torch
from torch import nn

BATCH_NORMS = (nn.BatchNorm2d, nn.BatchNorm3d)


@torch.no_grad()
def randomise(model: nn.Module, gain: float = 1.0) -> None:
    """Redraws every parameter. A layer multiplies its input's variance by `gain`."""
    for module in model.modules():
        is_norm = "Norm" in type(module).__name__
        for name, parameter in module.named_parameters(recurse=False):
            if is_norm and name == "weight":
                parameter.uniform_(0.7, 1.3)
            elif isinstance(module, BATCH_NORMS):
                # Mostly positive: with half of each ReLU off, a deep random network is chaotic
                # and amplifies rounding errors far more than a trained one does.
                parameter.uniform_(-0.2, 1.0)
            elif parameter.ndim == 1:
                parameter.normal_(std=0.1)
            else:
                parameter.normal_(std=(gain / _fan_in(module, parameter)) ** 0.5)


@torch.no_grad()
def calibrate(model: nn.Module, batch: torch.Tensor) -> None:
    """Sets the batch norms' statistics to those that `batch` produces."""
    norms = [module for module in model.eval().modules() if isinstance(module, BATCH_NORMS)]
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
    if norms:
        model(batch)
    model.eval()


@torch.no_grad()
def centre(model: nn.Module, head: nn.Linear, batch: torch.Tensor) -> None:
    """Takes from the head's bias most of what the logits of all images have in common.

    Left in, it makes any two answers agree to a cosine of 0.99, which passes for a quantised
    model. Taken out wholly, it leaves so little that honest rounding fails.
    """
    head.bias -= 2 / 3 * model(batch).mean(dim=0)


def _fan_in(module: nn.Module, weight: torch.Tensor) -> int:
    transposed = type(module).__name__ == "Conv1D"  # GPT-2's linear layer
    return int(weight.shape[0] if transposed else weight[0].numel())
