"""Rewrites the tensors of a serialised model, and leaves the rest of it as it is."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from .. import _protobuf
from .._protobuf import Piece

# For each message of onnx.proto, the fields that can lead to a tensor.
_ROUTES = {
    "model": {7: "graph", 25: "function"},
    "graph": {1: "node", 5: "initializer", 15: "sparse"},
    "function": {7: "function's node", 11: "attribute"},
    "node": {5: "attribute"},
    "function's node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
}
# Fields of NodeProto.
_OUTPUT, _OP_TYPE = 2, 4
# Fields of TensorProto.
_DIMS, _DATA_TYPE, _NAME, _RAW_DATA, _EXTERNAL_DATA, _DATA_LOCATION = 1, 2, 8, 9, 13, 14
_TYPED_DATA = (4, 5, 6, 7, 10, 11)
_STRING_DATA = 6
_EXTERNAL = 1


@dataclass
class Tensor:
    """A TensorProto. Each `with_` method gives its encoding with other data."""

    defines: str | None = None
    """The name by which nodes read it, if it is an initialiser or the value of a Constant."""
    name: str = ""
    data_type: int = 0
    dims: list[int] = field(default_factory=list)
    raw_data: memoryview | None = None
    is_external: bool = False
    external_data: dict[str, str] = field(default_factory=dict)
    _without_data: list[Piece] = field(default_factory=list)

    @classmethod
    def parse(cls, message: memoryview) -> "Tensor":
        tensor = cls()
        for number, value, encoded in _protobuf.fields(message):
            if number == _DIMS and value is not None:
                tensor.dims += [value] if isinstance(value, int) else _protobuf.packed(value)
            elif number == _DATA_TYPE and isinstance(value, int):
                tensor.data_type = value
            elif number == _NAME:
                tensor.name = _text(value)
            elif number == _RAW_DATA and isinstance(value, memoryview):
                tensor.raw_data = value
            elif number == _EXTERNAL_DATA and isinstance(value, memoryview):
                entry = {part.number: _text(part.value) for part in _protobuf.fields(value)}
                tensor.external_data[entry.get(1, "")] = entry.get(2, "")
            elif number == _DATA_LOCATION:
                tensor.is_external = value == _EXTERNAL
            if number not in (_RAW_DATA, _EXTERNAL_DATA, _DATA_LOCATION, *_TYPED_DATA):
                tensor._without_data.append(encoded)
        return tensor

    def with_raw_data(self, data: Piece) -> list[Piece]:
        return [*self._without_data, *_protobuf.delimited(_RAW_DATA, [data])]

    def with_strings(self, strings: list[bytes]) -> list[Piece]:
        return [*self._without_data, *(_protobuf.field(_STRING_DATA, text) for text in strings)]

    def with_external_data(self, **entries: object) -> list[Piece]:
        pairs = (
            _protobuf.field(1, key.encode()) + _protobuf.field(2, str(value).encode())
            for key, value in entries.items()
        )
        return [
            *self._without_data,
            *(_protobuf.field(_EXTERNAL_DATA, pair) for pair in pairs),
            _protobuf.field(_DATA_LOCATION, _EXTERNAL),
        ]


Edit: TypeAlias = Callable[[Tensor], list[Piece] | None]


def rewrite(model: Piece, edit: Edit) -> list[Piece]:
    """The pieces of `model` with what `edit` gives for each tensor, where it gives anything.

    Raises ValueError if the encoding is broken.
    """
    try:
        return _rewrite(memoryview(model), "model", edit) or [model]
    except RecursionError:
        raise ValueError("its graphs nest too deeply") from None


def _rewrite(
    message: memoryview, kind: str, edit: Edit, constant: str | None = None
) -> list[Piece] | None:
    """`constant` is the output of the Constant node that `message` is in."""
    if kind not in _ROUTES:
        tensor = Tensor.parse(message)
        tensor.defines = tensor.name if kind == "initializer" else constant
        return edit(tensor)
    parts = list(_protobuf.fields(message))
    if kind == "node":
        texts = {x.number: _text(x.value) for x in parts if x.number in (_OUTPUT, _OP_TYPE)}
        constant = texts.get(_OUTPUT) if texts.get(_OP_TYPE) == "Constant" else None
    elif kind == "sparse":
        constant = None
    pieces: list[Piece] = []
    has_changed = False
    for number, value, encoded in parts:
        inner = _ROUTES[kind].get(number)
        if (
            inner
            and isinstance(value, memoryview)
            and (edited := _rewrite(value, inner, edit, constant))
        ):
            pieces += _protobuf.delimited(number, edited)
            has_changed = True
        else:
            pieces.append(encoded)
    return pieces if has_changed else None


def _text(value: int | memoryview | None) -> str:
    return str(value, "utf-8", "surrogateescape") if isinstance(value, memoryview) else ""
