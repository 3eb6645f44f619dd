"""A graph under construction, which stays valid for each of a few runs with different sizes."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

RUNS = 3

# Inputs are whole numbers up to this, so sums and products are exact in any order.
INPUT_BOUND = 3

# Past these, a tensor is too slow to interpret, or too coarse to compute with.
MOST_ELEMENTS = 400_000
LARGEST_OPERAND = 2048
LARGEST_ERROR = 0.02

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
    return each(lambda *lengths: int(np.prod(lengths)), *shape)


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
    bound: float = INPUT_BOUND
    """Of the magnitude of its finite elements."""
    error: float = 0
    """How far two right answers can be apart. If zero, the elements are whole numbers."""

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def is_number(self) -> bool:
        return self.dtype.kind != "b"

    def port(self) -> onnx.ValueInfoProto:
        """Its declaration. Axes that are equally long in every run have the same name."""
        dims = [s[0] if is_fixed(s) else "n" + "_".join(map(str, s)) for s in self.shape]
        return helper.make_tensor_value_info(self.name, element_type(self.dtype), dims)


def element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


@dataclass(frozen=True)
class Style:
    """What a graph may contain."""

    dtypes: Sequence[str] = ("float32",) * 5 + ("float16", "float64", "int32", "int64")
    dynamic: bool = True
    empty: float = 0.02
    """The share of the axes that have no elements."""
    special: bool = False
    """Whether inputs hold NaN and infinities."""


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
    allows_winograd: bool = False  # Otherwise sums of whole numbers have to be exact.

    def nested(self) -> Graph:
        """An empty sub-graph, which sees this graph's values and shares its inputs."""
        return replace(self, nodes=[], operands=list(self.operands), depth=self.depth + 1)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def declare(self, dtype: Any, shape: Iterable[Size], **accuracy: float) -> Tensor:
        tensor = Tensor(f"t{next(self.numbers)}", np.dtype(dtype), tuple(shape), **accuracy)
        need(max(count(tensor.shape)) <= MOST_ELEMENTS)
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

    def elements(self, dtype: Any, shape: Sequence[int], special: bool = False) -> np.ndarray:
        generator = np.random.default_rng(self.rng.getrandbits(32))
        kind = np.dtype(dtype).kind
        low, high = (0, 1) if kind == "b" else (0 if kind == "u" else -INPUT_BOUND, INPUT_BOUND)
        array = np.asarray(generator.integers(low, high + 1, shape)).astype(dtype)
        if special and kind == "f" and array.size:
            for value in generator.choice([np.nan, np.inf, -np.inf], generator.integers(3)):
                array.flat[generator.integers(array.size)] = value
        return array

    def feed(self, arrays: Sequence[np.ndarray], bound: float = INPUT_BOUND) -> Tensor:
        """An input with the given value in each run."""
        shape = zip(*(array.shape for array in arrays), strict=True)
        tensor = self.declare(arrays[0].dtype, shape, bound=bound)
        self.feeds[tensor.name] = list(arrays)
        return tensor

    def input(self, dtype: Any, shape: Sequence[Size]) -> Tensor:
        need(max(count(shape)) <= MOST_ELEMENTS)
        shapes = ([size[run] for size in shape] for run in range(RUNS))
        return self.feed([self.elements(dtype, s, self.style.special) for s in shapes])

    def constant(self, value: Any, dtype: Any = np.int64) -> Tensor:
        array = np.asarray(value, dtype)
        bound = float(np.abs(array.astype(float)).max(initial=0))
        tensor = self.declare(dtype, map(fixed, array.shape), bound=bound)
        self.constants[tensor.name] = array
        return tensor

    def weight(self, dtype: Any, shape: Sequence[Size]) -> Tensor:
        """A new operand: mostly a constant, if its shape allows that."""
        need(max(count(shape)) <= MOST_ELEMENTS)
        if is_fixed(*shape) and self.chance(0.7):
            return self.constant(self.elements(dtype, [size[0] for size in shape]), dtype)
        return self.input(dtype, shape)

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
        likes: Sequence[Tensor],
        **attributes: Any,
    ) -> list[Tensor]:
        results = [self.declare(t.dtype, t.shape, bound=t.bound, error=t.error) for t in likes]
        need(all(t.bound < float(np.finfo(t.dtype).max) for t in results if t.is_float))
        need(all(t.bound <= np.iinfo(t.dtype).max for t in results if t.dtype.kind == "i"))
        names = ["" if operand is None else operand.name for operand in operands]
        self.nodes.append(
            helper.make_node(operator, names, [t.name for t in results], **attributes)
        )
        return results

    def clipped(self, x: Tensor) -> Tensor:
        limits = [self.constant(limit, x.dtype) for limit in (-INPUT_BOUND, INPUT_BOUND)]
        return self.add("Clip", [x, *limits], replace(x, bound=INPUT_BOUND))

    def offer(self, tensor: Tensor) -> None:
        """Lets later operators take `tensor`, if their results would still say something."""
        if tensor.bound > LARGEST_OPERAND / 8 and tensor.dtype.kind in "fi" and not tensor.error:
            tensor = self.clipped(tensor)
        if tensor.bound <= LARGEST_OPERAND and tensor.error <= LARGEST_ERROR:
            self.operands.append(tensor)

    def live_nodes(self) -> tuple[list[onnx.NodeProto], set[str]]:
        """The nodes that the outputs need, and all the names that those involve."""
        nodes, names = [], set(self.outputs)
        for node in reversed(self.nodes):
            if names.intersection(node.output) - self.feeds.keys():
                nodes.append(node)
                names |= reads(node)
        return nodes[::-1], names

    def model(self) -> onnx.ModelProto:
        nodes, names = self.live_nodes()
        graph = helper.make_graph(
            nodes,
            "random",
            [self.tensors[name].port() for name in self.feeds if name in names],
            [helper.make_empty_tensor_value_info(name) for name in self.outputs],
            [
                numpy_helper.from_array(a, name)
                for name, a in self.constants.items()
                if name in names
            ],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)

    def runs(self) -> list[dict[str, np.ndarray]]:
        _, names = self.live_nodes()
        used = [name for name in self.feeds if name in names]
        return [{name: self.feeds[name][run] for name in used} for run in range(RUNS)]


def reads(node: onnx.NodeProto) -> set[str]:
    """The names that a node and its sub-graphs read."""
    inner = (reads(child) for attribute in node.attribute for child in attribute.g.node)
    return set(node.input).union(*inner)
