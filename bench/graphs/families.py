"""Chains and wide graphs of any number of nodes. Each stresses another part of loading."""

from collections.abc import Callable

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH = 32


class Draft:
    """A graph under construction, whose inputs are all float32[rows, WIDTH]."""

    def __init__(self) -> None:
        self.graph = onnx.GraphProto(name="large")
        self.functions: list[onnx.FunctionProto] = []

    def __len__(self) -> int:
        return len(self.graph.node)

    def input(self, rows: str | None = "rows") -> str:
        name = f"x{len(self.graph.input)}"
        port = helper.make_tensor_value_info(name, TensorProto.FLOAT, [rows, WIDTH])
        self.graph.input.append(port)
        return name

    def constant(self, value: object, dtype: type = np.int64) -> str:
        name = f"c{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def add(self, operator: str, *inputs: str, **attributes: object) -> str:
        name = f"v{len(self)}"
        self.graph.node.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def finish(self, *outputs: str) -> onnx.ModelProto:
        self.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs))
        imports = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
        return helper.make_model(
            self.graph, opset_imports=imports, ir_version=10, functions=self.functions
        )


def _arithmetic(g: Draft, nodes: int) -> list[str]:
    x = first = g.input()
    half = g.constant(0.5, np.float32)
    while len(g) < nodes:
        x = g.add("Neg", g.add("Relu", g.add("Add", g.add("Mul", x, half), first)))
    return [x]


def _layers(g: Draft, nodes: int) -> list[str]:
    x = g.input()
    while len(g) < nodes:
        weights = g.constant(np.roll(np.eye(WIDTH), len(g) + 1, axis=0), np.float32)
        x = g.add("Relu", g.add("MatMul", x, weights))
    return [x]


def _views(g: Draft, nodes: int) -> list[str]:
    """Each index is a formula of the one before."""
    x = g.input()
    folded, flat = g.constant([4, -1, 2]), g.constant([-1, WIDTH])
    while len(g) < nodes:
        x = g.add("Reshape", g.add("Transpose", g.add("Reshape", x, folded), perm=[1, 0, 2]), flat)
    return [x]


def _sizes(g: Draft, nodes: int) -> list[str]:
    """Each size is a formula of the one before."""
    x = g.input()
    pads, start, end = g.constant([1, 0, 2, 0]), g.constant([1]), g.constant([-2])
    while len(g) < nodes:
        x = g.add("Slice", g.add("Pad", x, pads), start, end)
        x = g.add("Slice", g.add("Concat", x, x, axis=0), start, g.constant([7 + len(g) % 5]))
    return [x]


def _shape_arithmetic(g: Draft, nodes: int) -> list[str]:
    x = g.input()
    size, three, prime = g.add("Shape", x), g.constant(3), g.constant(101)
    while len(g) < nodes:
        size = g.add("Mod", g.add("Add", g.add("Mul", size, size), three), prime)
    return [size]


def _constants(g: Draft, nodes: int) -> list[str]:
    """All of it folds."""
    weights = g.constant(np.arange(WIDTH * 40).reshape(WIDTH, 40) % 7, np.float32)
    while len(g) < nodes:
        weights = g.add("Max", g.add("Neg", weights), weights)
    return [g.add("MatMul", g.input(), weights)]


def _branches(g: Draft, nodes: int) -> list[str]:
    x = g.input()
    condition = g.add("Less", g.add("ReduceMax", x, keepdims=0), g.constant(0, np.float32))

    def branch(operator: str) -> onnx.GraphProto:
        result = helper.make_tensor_value_info(f"{operator}{len(g)}", TensorProto.FLOAT, None)
        node = helper.make_node(operator, [x], [result.name])
        return helper.make_graph([node], operator, [], [result])

    while 3 * len(g) < nodes:
        x = g.add("If", condition, then_branch=branch("Abs"), else_branch=branch("Neg"))
    return [x]


def _scans(g: Draft, nodes: int) -> list[str]:
    x = g.input()
    while 2 * len(g) < nodes:
        row, result = (
            helper.make_tensor_value_info(f"{name}{len(g)}", TensorProto.FLOAT, [WIDTH])
            for name in ("row", "result")
        )
        node = helper.make_node("Neg", [row.name], [result.name])
        x = g.add(
            "Scan", x, body=helper.make_graph([node], "b", [row], [result]), num_scan_inputs=1
        )
    return [x]


def _functions(g: Draft, nodes: int) -> list[str]:
    x, body = g.input(), [helper.make_node("Neg", ["a"], ["b"])]
    while 2 * len(g) < nodes:
        name, imports = f"f{len(g)}", [helper.make_opsetid("", 21)]
        g.functions.append(helper.make_function("local", name, ["a"], ["b"], body, imports))
        x = g.add(name, x, domain="local")
    return [x]


def _fan_out(g: Draft, nodes: int) -> list[str]:
    x = g.input()
    return [g.add("Add", x, g.constant(np.full(WIDTH, i % 9), np.float32)) for i in range(nodes)]


def _parts(g: Draft, nodes: int, with_lengths: bool) -> list[str]:
    x = g.input()
    inputs, parts = [g.add("Tile", x, g.constant([nodes, 1]))], [f"p{i}" for i in range(nodes)]
    if with_lengths:
        inputs.append(g.add("Expand", g.add("Shape", x, end=1), g.constant([nodes])))
    count = None if with_lengths else nodes
    g.graph.node.append(helper.make_node("Split", inputs, parts, num_outputs=count))
    return parts


def _inputs(g: Draft, nodes: int) -> list[str]:
    """No two are known to have as many rows."""
    return [g.input(rows=None) for _ in range(nodes)]


FAMILIES: dict[str, Callable[[Draft, int], list[str]]] = {
    "chain": _arithmetic,
    "chain_of_layers": _layers,
    "chain_of_views": _views,
    "chain_of_sizes": _sizes,
    "chain_of_shapes": _shape_arithmetic,
    "chain_of_weights": _constants,
    "chain_of_ifs": _branches,
    "chain_of_scans": _scans,
    "chain_of_calls": _functions,
    "wide_outputs": _fan_out,
    "wide_sum": lambda g, nodes: [g.add("Sum", *_fan_out(g, nodes))],
    "wide_concat": lambda g, nodes: [g.add("Concat", *_fan_out(g, nodes), axis=1)],
    "even_split": lambda g, nodes: _parts(g, nodes, with_lengths=False),
    "split_by_lengths": lambda g, nodes: _parts(g, nodes, with_lengths=True),
    "summed_inputs": lambda g, nodes: [g.add("Sum", *_inputs(g, nodes))],
    "joined_inputs": lambda g, nodes: [g.add("Concat", *_inputs(g, nodes), axis=0)],
}


def make(family: str, nodes: int) -> onnx.ModelProto:
    draft = Draft()
    return draft.finish(*FAMILIES[family](draft, nodes))


def feed_for(names: list[str]) -> dict[str, np.ndarray]:
    """Small whole numbers, so that sums are exact in any order."""
    generator = np.random.default_rng(1)
    return {name: generator.integers(-3, 4, (3, WIDTH)).astype(np.float32) for name in names}
