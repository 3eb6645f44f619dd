"""Evaluates a model in NumPy, with no code of onnxjit's, to the intervals of its right results."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from . import contrib, elementwise, movement, reductions, windows
from .interval import Interval, exact, maybe_rounded, moved, rounded_to_half
from .node import Node

DEFINITIONS = {
    **movement.DEFINITIONS,
    **elementwise.DEFINITIONS,
    **reductions.DEFINITIONS,
    **windows.DEFINITIONS,
    **contrib.DEFINITIONS,
}

PRODUCTS = ("ConvInteger", "MatMulInteger", "MatMulIntegerToFloat", "FusedMatMul", "FusedGemm")

# An f16 value may be rounded on its way into these, and out of a sub-graph.
STORING = ("Concat", "Loop", "ScatterElements", "TopK")

Scope = dict[str, Interval]


def evaluate(
    model: onnx.ModelProto, feed: Mapping[str, np.ndarray], is_lenient: bool = False
) -> list[Interval]:
    """With `is_lenient`, the wider intervals that ONNX Runtime is held to."""
    arrays = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer} | dict(feed)
    with np.errstate(all="ignore"):
        scope = {name: _admitted(exact(array), is_lenient) for name, array in arrays.items()}
        outputs = _run(model.graph, scope, is_lenient)
        return [rounded_to_half(x) if x.dtype == np.float16 else x for x in outputs]


def _admitted(x: Interval, is_lenient: bool) -> Interval:
    """What ONNX Runtime makes of a NaN or an infinity depends on its kernel and on the CPU."""
    return x.forgetting(~np.isfinite(x.high)) if is_lenient and x.is_float else x


def _run(graph: onnx.GraphProto, scope: Scope, is_lenient: bool) -> list[Interval]:
    for proto in graph.node:
        inputs = [scope[name] if name else None for name in proto.input]
        if proto.op_type in STORING:
            inputs = [x and maybe_rounded(x) for x in inputs]
        attributes = {a.name: helper.get_attribute_value(a) for a in proto.attribute}
        node = Node(inputs, attributes, is_lenient)
        if proto.op_type == "If":
            branch = node.get("then_branch" if node.numbers(0) else "else_branch")
            results = list(map(maybe_rounded, _run(branch, dict(scope), is_lenient)))
        elif proto.op_type == "Loop":
            results = _loop(node, scope)
        else:
            results = DEFINITIONS[f"{proto.domain}.{proto.op_type}".lstrip(".")](node)
        results = results if isinstance(results, Sequence) else [results]
        # Some of ONNX Runtime's products write nothing if their sums have no terms.
        is_unwritten = is_lenient and proto.op_type in PRODUCTS and inputs[0].low.size == 0
        for name, result in zip(proto.output, results, strict=False):
            if name:
                scope[name] = _admitted(result.forgetting(is_unwritten), is_lenient)
    return [scope[port.name] for port in graph.output]


def _loop(node: Node, scope: Scope) -> list[Interval]:
    body, carried, trips = node.get("body"), node.inputs[1:], []
    while len(trips) < node.numbers(0) and carried[0].low:
        arguments = [exact(np.int64(len(trips))), *carried]
        parameters = {port.name: x for port, x in zip(body.input, arguments, strict=True)}
        results = list(map(maybe_rounded, _run(body, scope | parameters, node.is_lenient)))
        carried = results[: len(carried)]
        trips.append(results[len(carried) :])
    stacks = [moved(lambda *rows: np.stack(rows), *rows) for rows in zip(*trips, strict=True)]
    return [*carried[1:], *stacks]
