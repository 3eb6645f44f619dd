"""A graph under construction, which stays valid for each of a few runs with different sizes."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from . import data

RUNS = 3

Size = tuple[int, ...]
"""The length of an axis in each run."""
Shape = tuple[Size, ...]


def fixed(length: int) -> Size:
    return (length,) * RUNS


ONE = fixed(1)


def each(function: Callable[..., int], *sizes: Size) -> Size:
    """`function` of the sizes, run by run."""
    return tuple(function(*(size[run] for size in sizes)) for run in range(RUNS))


def count(shape: Iterable[Size]) -> Size:
    return each(lambda *lengths: math.prod(lengths), *shape)


def is_fixed(*sizes: Size) -> bool:
    return all(len(set(size)) == 1 for size in sizes)


class Unfit(Exception):
    """An operator cannot be applied to the operands that were drawn."""


def need(condition: object) -> None:
    if not condition:
        raise Unfit


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: np.dtype
    shape: Shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def is_number(self) -> bool:
        return self.dtype.kind != "b"

    @property
    def is_summable(self) -> bool:
        return self.is_float or self.dtype in (np.int32, np.int64)

    def port(self, has_shape: bool = True) -> onnx.ValueInfoProto:
        """Its declaration. Axes that are equally long in every run have the same name."""
        dims = [s[0] if is_fixed(s) else "n" + "_".join(map(str, s)) for s in self.shape]
        return helper.make_tensor_value_info(
            self.name, element_type(self.dtype), dims if has_shape else None
        )


def element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


@dataclass(frozen=True)
class Style:
    """What a graph may contain."""

    dtypes: Sequence[str] = ("float32",) * 6 + ("float16",) * 2 + ("float64", "int32", "int64")
    dynamic: bool = True
    empty: float = 0.02
    """The share of the axes that have no elements."""
    inputs: Sequence[data.Kind] = (data.whole,)
    weights: Sequence[data.Kind] = (data.whole,)
    most_elements: int = 400_000
    """In a tensor. Larger ones take too long to judge."""


def draw_style(rng: random.Random, **fields: Any) -> Style:
    ((inputs, weights),) = rng.choices(list(data.MIXES), list(data.MIXES.values()))
    return Style(dynamic=rng.random() < 0.6, inputs=inputs, weights=weights, **fields)


@dataclass
class Graph:
    rng: random.Random
    style: Style
    operators: dict[Callable[[Graph], Tensor], float] = field(default_factory=dict)
    """Those to draw from, and how often."""
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    operands: list[Tensor] = field(default_factory=list)
    """What the next operator may take, oldest first."""
    outputs: list[str] = field(default_factory=list)
    tensors: dict[str, Tensor] = field(default_factory=dict)
    feeds: dict[str, list[np.ndarray]] = field(default_factory=dict)
    constants: dict[str, np.ndarray] = field(default_factory=dict)
    numbers: itertools.count = field(default_factory=itertools.count)
    depth: int = 0

    def nested(self) -> Graph:
        """An empty sub-graph, which sees this graph's values and shares its inputs."""
        return replace(self, nodes=[], operands=list(self.operands), depth=self.depth + 1)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def need_room(self, shape: Iterable[Size]) -> None:
        need(max(count(shape)) <= self.style.most_elements)

    def declare(self, dtype: Any, shape: Iterable[Size]) -> Tensor:
        tensor = Tensor(f"t{next(self.numbers)}", np.dtype(dtype), tuple(shape))
        self.need_room(tensor.shape)
        self.tensors[tensor.name] = tensor
        return tensor

    def length(self) -> int:
        """Mostly short, and otherwise around the widths of vectors and tiles."""
        if self.chance(self.style.empty):
            return 0
        if self.chance(0.7):
            return self.rng.choice([1, 1, 2, 3, 4, 5, 6])
        if self.chance(0.03):
            return self.rng.choice([600, 4096, 9001])
        return self.rng.choice([7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 48, 64, 67, 130])

    def size(self) -> Size:
        if not self.style.dynamic or self.chance(0.7):
            return fixed(self.length())
        least = 0 if self.style.empty and self.chance(0.4) else 1
        return (self.length(), least, *(self.length() for _ in range(RUNS - 2)))

    def elements(
        self, dtype: Any, shape: Sequence[int], kind: data.Kind | None = None
    ) -> np.ndarray:
        """By default, of one of the kinds that weights are."""
        kind = kind or self.rng.choice(self.style.weights)
        return data.elements(kind, self.rng.getrandbits(32), np.dtype(dtype), shape)

    def feed(self, arrays: Sequence[np.ndarray]) -> Tensor:
        """An input with the given value in each run."""
        shape = zip(*(array.shape for array in arrays), strict=True)
        tensor = self.declare(arrays[0].dtype, shape)
        self.feeds[tensor.name] = list(arrays)
        return tensor

    def input(self, dtype: Any, shape: Sequence[Size], kinds: Sequence[data.Kind] = ()) -> Tensor:
        self.need_room(shape)
        shapes = ([size[run] for size in shape] for run in range(RUNS))
        kinds = kinds or self.style.inputs
        return self.feed([self.elements(dtype, s, self.rng.choice(kinds)) for s in shapes])

    def constant(self, value: Any, dtype: Any = np.int64) -> Tensor:
        array = np.asarray(value, dtype)
        tensor = self.declare(dtype, map(fixed, array.shape))
        self.constants[tensor.name] = array
        return tensor

    def weight(self, dtype: Any, shape: Sequence[Size]) -> Tensor:
        """A new operand: mostly a constant, if its shape allows that."""
        self.need_room(shape)
        if is_fixed(*shape) and self.chance(0.7):
            return self.constant(self.elements(dtype, [size[0] for size in shape]), dtype)
        return self.input(dtype, shape, self.style.weights if self.chance(0.5) else ())

    def pick(self, fits: Callable[[Tensor], object] = lambda _: True) -> Tensor:
        """An operand that fits, more likely a recent one."""
        fitting = [tensor for tensor in self.operands if fits(tensor)]
        need(fitting)
        return fitting[-1] if self.chance(0.55) else self.rng.choice(fitting)

    def add(
        self, operator: str, operands: Sequence[Tensor | None], like: Tensor, **attributes: Any
    ) -> Tensor:
        """Adds a node whose result is `like` in all but name."""
        return self.add_many(operator, operands, [like], **attributes)[0]

    def add_many(
        self,
        operator: str,
        operands: Sequence[Tensor | None],
        likes: Sequence[Tensor | None],
        **attributes: Any,
    ) -> list[Tensor]:
        """`operator` is "Relu" or "com.microsoft.Gelu". None leaves out an operand or a result."""
        results = [like and self.declare(like.dtype, like.shape) for like in likes]
        inputs, outputs = ([t.name if t else "" for t in ports] for ports in (operands, results))
        domain, _, name = operator.rpartition(".")
        self.nodes.append(helper.make_node(name, inputs, outputs, domain=domain, **attributes))
        return list(filter(None, results))

    def offer(self, tensor: Tensor) -> None:
        """Lets later operators take `tensor`."""
        self.operands.append(tensor)

    def live_nodes(self) -> tuple[list[onnx.NodeProto], set[str]]:
        """The nodes that the outputs need, and all the names that those involve."""
        nodes, names = [], set(self.outputs)
        for node in reversed(self.nodes):
            if names.intersection(filter(None, node.output)) - self.feeds.keys():
                nodes.append(node)
                names |= reads(node)
        return nodes[::-1], names

    def model(self) -> onnx.ModelProto:
        nodes, names = self.live_nodes()
        graph = helper.make_graph(
            nodes,
            "random",
            [self.tensors[name].port() for name in self.feeds if name in names],
            [self.tensors[name].port(has_shape=False) for name in self.outputs],
            [
                numpy_helper.from_array(a, name)
                for name, a in self.constants.items()
                if name in names
            ],
        )
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def runs(self) -> list[dict[str, np.ndarray]]:
        _, names = self.live_nodes()
        used = [name for name in self.feeds if name in names]
        return [{name: self.feeds[name][run] for name in used} for run in range(RUNS)]


def reads(node: onnx.NodeProto) -> set[str]:
    """The names that a node and its sub-graphs read."""
    inner = (reads(child) for attribute in node.attribute for child in attribute.g.node)
    return set(node.input).union(*inner)
