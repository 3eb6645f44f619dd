"""Exports with `torch.onnx.export`. Without dynamo, lambdas are traced and functions scripted."""

import logging
from collections.abc import Callable

import torch

from tests.exporters.catalogue import Case
from tests.exporters.drivers.common import Original, export_all
from tests.exporters.inputs import INPUTS, Feed
from tests.exporters.modules import pytorch


class Wrapper(torch.nn.Module):
    def __init__(self, function: Callable) -> None:
        super().__init__()
        self.function = function
        used = (vars(pytorch).get(name) for name in function.__code__.co_names)
        self.layers = torch.nn.ModuleList(x for x in used if isinstance(x, torch.nn.Module))

    def forward(self, *inputs: torch.Tensor) -> object:
        return self.function(*inputs)


def export(case: Case, function: Callable, example: Feed) -> Original:
    module = Wrapper(function).eval()
    axes = {name: INPUTS[name].dynamic_axes if case.dynamic else {} for name in example}
    if case.exporter == "dynamo":
        open_axes = tuple(dict.fromkeys(each, torch.export.Dim.AUTO) for each in axes.values())
        options = {"dynamo": True, "dynamic_shapes": (open_axes,), "external_data": False}
    else:
        options = {"dynamo": False, "dynamic_axes": axes, "opset_version": 18}
        module = torch.jit.script(function) if case.position is None else module
    arguments = tuple(map(torch.tensor, example.values()))
    torch.onnx.export(
        module, arguments, str(case.model), input_names=list(example), verbose=False, **options
    )
    return lambda feed: function(*map(torch.tensor, feed.values()))


if __name__ == "__main__":
    logging.disable(logging.ERROR)
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    export_all(pytorch, export)
