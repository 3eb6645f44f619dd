"""Writes a module as one ONNX file, with either of PyTorch's exporters."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import torch
from torch import nn

from bench.zoo.inputs import Feed

DynamicAxes: TypeAlias = dict[int, str]
BATCH: DynamicAxes = {0: "batch"}


@dataclass(frozen=True)
class Export:
    """A module and its signature. Inputs are in the order of `forward`'s parameters."""

    module: nn.Module
    example: Feed
    inputs: dict[str, DynamicAxes]
    outputs: dict[str, DynamicAxes]
    dynamo: bool = False

    def write(self, path: Path) -> None:
        options = (
            {"dynamic_shapes": tuple(self.inputs.values()), "external_data": False}
            if self.dynamo
            else {"dynamic_axes": self.inputs | self.outputs, "opset_version": 17}
        )
        torch.onnx.export(
            self.module.eval(),
            tuple(torch.from_numpy(self.example[name]) for name in self.inputs),
            str(path),
            input_names=list(self.inputs),
            output_names=list(self.outputs),
            dynamo=self.dynamo,
            verbose=False,
            **options,
        )
