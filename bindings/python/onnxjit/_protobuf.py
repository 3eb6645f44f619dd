"""Protobuf's wire format, for the few edits to a model that must work without the onnx package."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

Piece: TypeAlias = bytes | memoryview

_VARINT, _FIXED64, _DELIMITED, _GROUP_START, _GROUP_END, _FIXED32 = range(6)
_LONGEST_VARINT = 10


class Field(NamedTuple):
    number: int
    value: int | memoryview | None
    """A varint, or the content of a string or a message. None for any other type."""
    encoded: memoryview


def fields(message: memoryview) -> Iterator[Field]:
    """The fields of a message, without a copy. Raises ValueError if its encoding is broken."""
    at = 0
    while at < len(message):
        start, depth = at, 0
        while at == start or depth > 0:  # A group counts as one field.
            key, at = _read_varint(message, at)
            value, at = _read_value(message, at, key & 7)
            depth += (key & 7 == _GROUP_START) - (key & 7 == _GROUP_END)
        yield Field(key >> 3, value, message[start:at])


def field(number: int, value: int | bytes) -> bytes:
    """One encoded field."""
    if isinstance(value, int):
        return _varint(number << 3 | _VARINT) + _varint(value)
    return b"".join(delimited(number, [value]))


def delimited(number: int, pieces: Sequence[Piece]) -> list[Piece]:
    """The pieces of a field whose content is `pieces`, which are not copied."""
    return [_varint(number << 3 | _DELIMITED) + _varint(sum(map(len, pieces))), *pieces]


def _varint(number: int) -> bytes:
    low, rest = number & 0x7F, number >> 7
    return bytes([low | 0x80]) + _varint(rest) if rest else bytes([low])


def _read_varint(message: memoryview, at: int) -> tuple[int, int]:
    number = 0
    for place, byte in enumerate(message[at : at + _LONGEST_VARINT]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return number, at + place + 1
    raise ValueError("a number does not end")


def _read_value(message: memoryview, at: int, kind: int) -> tuple[int | memoryview | None, int]:
    if kind == _VARINT:
        return _read_varint(message, at)
    if kind > _FIXED32:
        raise ValueError(f"there is no wire type {kind}")
    size = {_FIXED64: 8, _FIXED32: 4}.get(kind, 0)
    if kind == _DELIMITED:
        size, at = _read_varint(message, at)
    if at + size > len(message):
        raise ValueError("a field runs past the end")
    return message[at : at + size] if kind == _DELIMITED else None, at + size


def packed(content: memoryview) -> Iterator[int]:
    """The numbers of a packed field of varints."""
    at = 0
    while at < len(content):
        number, at = _read_varint(content, at)
        yield number
