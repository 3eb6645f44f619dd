"""What the driver reads from a model's nodes: whether it is random, and where it takes nulls."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from .._loading import Source
from .._records import Port
from ._columns import MissingValues

_RANDOM = {
    "Bernoulli",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
}
_SELECTIONS = {"ArrayFeatureExtractor", "Gather"}
# These pass the elements of their first input on as they are; a Concat those of all its inputs.
_MOVES = _SELECTIONS | {
    "Cast",
    "Concat",
    "Flatten",
    "Identity",
    "Reshape",
    "Slice",
    "Split",
    "Squeeze",
    "Transpose",
    "Unsqueeze",
}
_KEEP_NAN = {"Add", "Div", "Mul", "Scaler", "Sub"}
_FLOATS = {onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE}

# The numbers by which the readers of a value know a missing element. It is None if one of them
# knows no such number. All NaNs are `math.nan`, so that a set holds just one.
_Markers = set[float | None]


class Graph:
    def __init__(self, source: Source) -> None:
        if source.path:
            self._model = onnx.load(source.path, "protobuf", load_external_data=False)
        else:
            self._model = onnx.load_from_string(source.content)
        graph = self._model.graph
        self._outputs = {output.name for output in graph.output}
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        self._readers: dict[str, list[onnx.NodeProto]] = defaultdict(list)
        self._nan_tests: set[str] = set()
        for node in _all_nodes(graph.node):
            for name in set(node.input):
                self._readers[name].append(node)
            if node.op_type == "Constant" and "value" in _attributes(node):
                self._constants[node.output[0]] = _attributes(node)["value"]
            if node.op_type == "IsNaN":
                self._nan_tests.add(node.output[0])
            if node.op_type == "Not" and node.input[0] in self._nan_tests:
                self._nan_tests.add(node.output[0])

    def is_random(self) -> bool:
        bodies = [self._model.graph, *self._model.functions]
        return any(self._draws(node) for body in bodies for node in _all_nodes(body.node))

    def missing_values(self, port: Port) -> MissingValues | None:
        """How an input takes a null, if it goes only to operators that handle missing values."""
        name, is_matrix = port.name, len(port.shape or ()) == 2
        markers: _Markers = {None} if name in self._outputs else set()
        required: set[int] = set()
        for node in self._readers[name]:
            own = self._markers_of(node, name)
            features = self._selected_features(node) if is_matrix else None
            if None in own and features is not None:
                required.update(features)
            else:
                markers |= own
        marker = markers.pop() if len(markers) == 1 else None
        if marker is None or not _can_hold(port, marker):
            return None
        return MissingValues(marker, sorted(required))

    def _draws(self, node: onnx.NodeProto) -> bool:
        if node.op_type != "Dropout" or len(node.input) < 3 or not node.input[2]:
            return node.op_type in _RANDOM
        is_training = self._constant(node.input[2])
        return is_training is None or bool(is_training.any())

    def _markers_of(self, reader: onnx.NodeProto, value: str) -> _Markers:
        markers: _Markers = set()
        pending, seen = [(reader, value, False)], set()
        while pending:
            node, name, needs_nan = pending.pop()
            if node.op_type in ("Shape", "Size"):
                continue
            if not _passes_on(node, name):
                marker = self._own_marker(node)
                markers.add(None if needs_nan and marker is not math.nan else marker)
                continue
            needs_nan |= node.op_type in _KEEP_NAN
            for output in node.output:
                if output in self._outputs:
                    markers.add(None)
                if (output, needs_nan) not in seen:
                    seen.add((output, needs_nan))
                    pending += [(each, output, needs_nan) for each in self._readers[output]]
        return markers

    def _own_marker(self, node: onnx.NodeProto) -> float | None:
        attributes = _attributes(node)
        if node.op_type == "Imputer":
            kind = "int64" if attributes.get("imputed_value_int64s") else "float"
            marker: float = attributes.get(f"replaced_value_{kind}", 0)
            return math.nan if math.isnan(marker) else marker
        takes_nan = (
            node.op_type == "IsNaN"
            or (node.op_type == "Where" and node.input[0] in self._nan_tests)
            or any(attributes.get("nodes_missing_value_tracks_true", []))
        )
        return math.nan if takes_nan else None

    def _selected_features(self, node: onnx.NodeProto) -> list[int] | None:
        """The columns that `node` takes from a matrix, if that is what it does."""
        if node.op_type not in _SELECTIONS:
            return None
        indices = self._constant(node.input[1])
        is_by_column = node.op_type != "Gather" or _attributes(node).get("axis") in (1, -1)
        if not is_by_column or indices is None or (indices < 0).any():
            return None
        return [int(index) for index in indices.flat]

    def _constant(self, name: str) -> NDArray[Any] | None:
        tensor = self._constants.get(name)
        if tensor is None or tensor.external_data:
            return None
        return onnx.numpy_helper.to_array(tensor)


def _can_hold(port: Port, marker: float) -> bool:
    if port.dtype.kind in "iu":
        limits = np.iinfo(port.dtype)
        return limits.min <= marker <= limits.max and marker == int(marker)
    return port.dtype.kind == "f"


def _passes_on(node: onnx.NodeProto, name: str) -> bool:
    if node.op_type == "Cast":
        return _attributes(node)["to"] in _FLOATS
    if node.op_type in _MOVES:
        return node.op_type == "Concat" or name not in node.input[1:]
    return node.op_type in _KEEP_NAN


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}


def _all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from _all_nodes(attribute.g.node)
