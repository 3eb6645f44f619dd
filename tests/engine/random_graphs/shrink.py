"""Cuts a failing graph down to one that a person can read."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx

from .graph import Graph
from .reference import evaluate
from .trials import Trial, find_fault


def shrink(trial: Trial, fault: str) -> tuple[Trial, str]:
    """A smaller trial with the same kind of fault, and that fault."""
    kind = fault.partition(":")[0]
    while True:
        for g in _reductions(trial.graph):
            found = find_fault(replace(trial, graph=g))
            if found and found.startswith(kind):
                trial, fault = replace(trial, graph=g), found
                break
        else:
            return trial, fault


def describe(trial: Trial, fault: str) -> str:
    g = trial.graph
    lines = [fault, f"flags: {trial.flags}", *_as_text(g)]
    for name in g.runs()[0]:
        if max(array.size for array in g.feeds[name]) <= 8:
            lines.append(f"{name} is fed {[array.tolist() for array in g.feeds[name]]}")
    return "\n".join(lines)


def save(g: Graph, folder: Path) -> None:
    """Writes the model, and for each run the inputs in the form that `onnxjit run` takes."""
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(g.model(), folder / "model.onnx")
    for run, feed in enumerate(g.runs()):
        np.savez(folder / f"run{run}.npz", **feed)


def _as_text(g: Graph) -> list[str]:
    """The model, with inputs in place of the constants that are too long to print."""
    model, notes = g.model(), []
    for constant in [c for c in model.graph.initializer if np.prod(c.dims) > 16]:
        model.graph.initializer.remove(constant)
        model.graph.input.append(g.tensors[constant.name].port())
        notes.append(f"{constant.name} is a constant")
    return [onnx.printer.to_text(model), *notes]


def _reductions(g: Graph) -> Iterator[Graph]:
    """Graphs with fewer outputs or nodes, the boldest first."""
    nodes, names = g.live_nodes()
    computed = [name for node in nodes for name in node.output if name and name in names]
    for name in computed:
        smaller = replace(g, outputs=[name])
        if len(g.outputs) > 1 or len(smaller.live_nodes()[0]) < len(nodes):
            yield smaller
    for name in g.outputs if len(g.outputs) > 2 else []:
        yield replace(g, outputs=[other for other in g.outputs if other != name])
    for node in reversed(nodes):
        results = list(filter(None, node.output))
        if not set(results) & set(g.outputs):
            yield replace(g, feeds=g.feeds | _values(g, results))


def _values(g: Graph, names: list[str]) -> dict[str, list[np.ndarray]]:
    """Feeds that can take the place of computed tensors."""
    part = replace(g, outputs=names)
    runs = [evaluate(part.model(), feed) for feed in part.runs()]
    return {
        name: [np.array(x.high, x.dtype) for x in values]
        for name, values in zip(names, zip(*runs, strict=True), strict=True)
    }
