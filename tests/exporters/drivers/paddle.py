"""Exports with Paddle2ONNX."""

import multiprocessing
from collections.abc import Callable

import paddle
import paddle2onnx

from tests.exporters.catalogue import Case
from tests.exporters.drivers.common import Original, export_all
from tests.exporters.inputs import INPUTS, Feed
from tests.exporters.modules import paddle as modules


def export(case: Case, module: Callable, example: Feed) -> Original:
    def describe(name: str) -> paddle.static.InputSpec:
        open_axes = INPUTS[name].dynamic_axes if case.dynamic else {}
        shape = [None if i in open_axes else size for i, size in enumerate(example[name].shape)]
        return paddle.static.InputSpec(shape, example[name].dtype.name, name)

    def traced(first: object, second: object = None, third: object = None) -> object:
        return module(*(first, second, third)[: len(example)])

    def write() -> None:
        stem = case.folder / "saved"
        # Paddle rewrites a function's source, which it cannot do for a lambda.
        function = module if case.position is None else paddle.jit.not_to_static(traced)
        static = paddle.jit.to_static(function, list(map(describe, example)), full_graph=True)
        paddle.jit.save(static, str(stem))
        parameters = stem.with_suffix(".pdiparams")
        paddle2onnx.export(
            f"{stem}.json",
            str(parameters) if parameters.exists() else "",
            str(case.model),
            opset_version=17,
            optimize_tool="None",
        )

    # Paddle2ONNX ends the process on an operator that it does not know.
    child = multiprocessing.get_context("fork").Process(target=write)
    child.start()
    child.join()
    if child.exitcode != 0 or not case.model.exists() or case.model.stat().st_size == 0:
        raise RuntimeError(f"Paddle2ONNX wrote no model, and ended with {child.exitcode}")
    return lambda feed: module(*map(paddle.to_tensor, feed.values()))


if __name__ == "__main__":
    export_all(modules, export)
