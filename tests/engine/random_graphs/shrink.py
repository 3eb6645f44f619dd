"""Cuts a failing graph down to one that a person can read."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import onnx

from .compare import Oracle, Trial, find_fault, interpreter
from .graph import RUNS, Graph, Tensor


def shrink(g: Graph, fails: Callable[[Graph], bool]) -> Graph:
    while smaller := next(filter(fails, _reductions(g)), None):
        g = smaller
    return g


def reports(trials: dict[int, Trial], oracle: Oracle = interpreter) -> Iterator[str]:
    """One for each seed that fails. They share a process unless one does, which is quicker."""
    shared_fault = find_fault(trials.values(), oracle)
    if shared_fault is None:
        return
    alone = {seed: find_fault([trial], oracle) for seed, trial in trials.items()}
    if not any(alone.values()):
        yield f"seeds {min(trials)} to {max(trials)}, but only in one process: {shared_fault}"
    for seed, fault in alone.items():
        if fault:
            yield f"seed {seed}: {_report(*trials[seed], fault, oracle)}"


def _report(g: Graph, flags: str, fault: str, oracle: Oracle) -> str:
    """The fault, and a small model that has it."""
    kind = fault.partition(":")[0]
    g = shrink(g, lambda smaller: (find_fault([(smaller, flags)], oracle) or "").startswith(kind))
    lines = [find_fault([(g, flags)], oracle) or fault, f"flags: {flags}", *_as_text(g)]
    for name in g.runs()[0]:
        if max(array.size for array in g.feeds[name]) <= 8:
            lines.append(f"{name} is fed {[array.tolist() for array in g.feeds[name]]}")
    return "\n".join(lines)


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
    computed = [name for node in nodes for name in node.output if name in names]
    for name in computed:
        smaller = replace(g, outputs=[name])
        if len(g.outputs) > 1 or len(smaller.live_nodes()[0]) < len(nodes):
            yield smaller
    for name in g.outputs if len(g.outputs) > 2 else []:
        yield replace(g, outputs=[other for other in g.outputs if other != name])
    for node in reversed(nodes):
        if node.op_type != "Shape" and not set(node.output) & set(g.outputs):
            tensors = [g.tensors[name] for name in node.output]
            if not any(_may_be_sizes(tensor) for tensor in tensors):
                yield replace(g, feeds=g.feeds | {t.name: _stand_in(g, t) for t in tensors})


def _may_be_sizes(tensor: Tensor) -> bool:
    return tensor.dtype == np.int64 and tensor.rank < 2


def _stand_in(g: Graph, tensor: Tensor) -> list[np.ndarray]:
    """Feeds that can take the place of a computed tensor."""
    shapes = ([size[run] for size in tensor.shape] for run in range(RUNS))
    arrays = (g.elements(tensor.dtype, shape, g.style.special) for shape in shapes)
    return [np.where(abs(a) > tensor.bound, np.zeros_like(a), a) for a in arrays]
