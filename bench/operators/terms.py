"""Small models, written as nested calls: `op.Relu(op.Conv(image(1, 8, 9, 9), weight(...)))`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.random import Generator, default_rng
from onnx import TensorProto, helper, numpy_helper

from bench.zoo.inputs import Array, Feed
from bench.zoo.tolerance import F32, Tolerance

Draw: TypeAlias = Callable[[Generator], Any]

MICROSOFT = "com.microsoft"
ML = "ai.onnx.ml"


@dataclass(frozen=True, eq=False)
class Operand:
    draw: Draw
    is_fed: bool = True
    symbolic_axes: Sequence[int] = ()
    """Those that a model with dynamic sizes leaves open. Equal sizes share a name."""


@dataclass(frozen=True, eq=False)
class Node:
    operator: str
    domain: str
    inputs: Sequence[Any]
    attributes: dict[str, Any]
    outputs: int = 1

    def __getitem__(self, position: int) -> "Output":
        return Output(self, position)


@dataclass(frozen=True)
class Output:
    node: Node
    position: int


@dataclass(frozen=True)
class Domain:
    """Its attributes are operators. Their inputs are operands, nodes, literals, or None."""

    name: str

    def __getattr__(self, operator: str) -> Callable[..., Node]:
        def apply(*inputs: Any, outputs: int = 1, **attributes: Any) -> Node:
            return Node(operator, self.name, inputs, attributes, outputs)

        return apply


op, microsoft, ml = Domain(""), Domain(MICROSOFT), Domain(ML)


def values(shape: Sequence[int], dtype: str, within: tuple[float, float] | None) -> Draw:
    def draw(rng: Generator) -> Array:
        low, high = within or (0, 100)
        if dtype == "str":
            return np.char.add("word", rng.integers(int(high), size=shape).astype(str)).astype(
                object
            )
        if dtype == "bool":
            return np.asarray(rng.random(shape) < 0.5)
        if np.dtype(dtype).kind != "f":
            return np.asarray(rng.integers(int(low), int(high), shape)).astype(dtype)
        numbers = rng.uniform(low, high, shape) if within else rng.standard_normal(shape)
        return np.asarray(numbers).astype(dtype)

    return draw


def fed(
    *shape: int,
    dtype: str = "float32",
    within: tuple[float, float] | None = None,
    symbolic: Sequence[int] | None = None,
) -> Operand:
    """An input. Unless told otherwise, all its axes but the last may be symbolic."""
    usual = range(len(shape) - (len(shape) > 1))
    return Operand(values(shape, dtype, within), True, usual if symbolic is None else symbolic)


def image(*shape: int, dtype: str = "float32") -> Operand:
    """An input whose second axis, the channels, is always fixed."""
    return fed(*shape, dtype=dtype, symbolic=[0, *range(2, len(shape))])


def indices(*shape: int, below: int) -> Operand:
    return fed(*shape, dtype="int64", within=(0, below))


def weight(
    *shape: int, dtype: str = "float32", within: tuple[float, float] | None = None
) -> Operand:
    """A constant. A matrix of floats keeps the variance of what it multiplies."""
    if within is None and np.dtype(dtype).kind == "f" and len(shape) > 1:
        limit = float(3 * shape[0] / np.prod(shape)) ** 0.5
        within = (-limit, limit)
    return Operand(values(shape, dtype, within), is_fed=False)


@dataclass(frozen=True)
class Case:
    name: str
    result: Node
    opset: int = 23
    tolerance: Tolerance | None = F32
    """None for results that are random."""
    ml_opset: int = 4
    is_symbolic: bool = False

    def build(self) -> tuple[onnx.ModelProto, Feed]:
        builder = _Builder(self.is_symbolic)
        outputs = [onnx.ValueInfoProto(name=name) for name in builder.outputs_of(self.result)]
        builder.graph.output.extend(outputs)
        opsets = {"": self.opset, MICROSOFT: 1, ML: self.ml_opset}
        imports = [helper.make_opsetid(*opset) for opset in opsets.items()]
        return helper.make_model(builder.graph, ir_version=11, opset_imports=imports), builder.feed

    def forms(self) -> list["Case"]:
        """With fixed sizes, and with symbolic ones if it has inputs."""
        has_sizes = any(operand.symbolic_axes for operand in self._parts(Operand))
        symbolic = replace(self, name=f"{self.name}, symbolic", is_symbolic=True)
        return [self, symbolic] if has_sizes else [self]

    def operators(self) -> set[tuple[str, str]]:
        return {(node.domain, node.operator) for node in self._parts(Node)}

    def _parts(self, kind: type) -> list[Any]:
        found: dict[int, Any] = {}
        waiting: list[Any] = [self.result]
        while waiting:
            term = waiting.pop()
            term = term.node if isinstance(term, Output) else term
            if id(term) not in found and isinstance(term, Node):
                waiting += term.inputs
            found[id(term)] = term
        return [term for term in found.values() if isinstance(term, kind)]


@dataclass
class _Builder:
    is_symbolic: bool
    graph: onnx.GraphProto = field(default_factory=lambda: onnx.GraphProto(name="case"))
    feed: Feed = field(default_factory=dict)
    rng: Generator = field(default_factory=lambda: default_rng(0))
    names: dict[Operand | Node, list[str]] = field(default_factory=dict)

    def outputs_of(self, node: Node) -> list[str]:
        if node not in self.names:
            inputs = [self._name_of(term) for term in node.inputs]
            names = self.names[node] = [f"n{len(self.names)}_{i}" for i in range(node.outputs)]
            self.graph.node.append(
                helper.make_node(
                    node.operator, inputs, names, domain=node.domain, **node.attributes
                )
            )
        return self.names[node]

    def _name_of(self, term: Any) -> str:
        match term:
            case None:
                return ""
            case Node():
                return self.outputs_of(term)[0]
            case Output():
                return self.outputs_of(term.node)[term.position]
            case Operand():
                if term not in self.names:
                    array = term.draw(self.rng)
                    name = self._input(array, term) if term.is_fed else self._constant(array)
                    self.names[term] = [name]
                return self.names[term][0]
        array = np.asarray(term)
        is_plain_float = array.dtype == np.float64 and not isinstance(term, np.ndarray | np.generic)
        return self._constant(array.astype(np.float32) if is_plain_float else array)

    def _constant(self, array: Array) -> str:
        name = f"c{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def _input(self, array: Any, operand: Operand) -> str:
        name = f"x{len(self.feed)}"
        self.feed[name] = array
        if isinstance(array, dict):
            key = TensorProto.STRING if isinstance(next(iter(array)), str) else TensorProto.INT64
            number = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
            self.graph.input.add(name=name, type=helper.make_map_type_proto(key, number))
            return name
        is_open = set(operand.symbolic_axes if self.is_symbolic else ())
        shape = [f"d{size}" if axis in is_open else size for axis, size in enumerate(array.shape)]
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.graph.input.append(helper.make_tensor_value_info(name, element, shape))
        return name
