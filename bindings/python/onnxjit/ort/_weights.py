"""Puts the weights that a program holds in memory into a model, and saves a model with its own."""

import functools
import math
import os
import sys
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._protobuf import Piece
from . import _tensors, _types, errors
from ._options import SessionOptions
from ._tensors import Tensor

_DATA_FILE = "session.optimized_model_external_initializers_file_name"
_LEAST_IN_DATA_FILE = "session.optimized_model_external_initializers_min_size_in_bytes"
_LARGEST_PROTOBUF = 2**31 - 1
# Tensors in a data file start on a cache line.
_ALIGNMENT = 64


class DataFolder(NamedTuple):
    """Where a model has its external data."""

    path: str | None
    bounds: tuple[str, ...] = ()
    """The folders that its links may lead into. Empty if the program has vouched for them all."""

    @classmethod
    def beside(cls, model: str) -> "DataFolder":
        given, resolved = (os.path.dirname(f(model)) for f in (os.path.abspath, os.path.realpath))
        return cls(given, (os.path.realpath(given), resolved))

    def locate(self, location: str) -> Path:
        relative = Path(os.path.normpath(location))
        if self.path is not None and not relative.is_absolute() and os.pardir not in relative.parts:
            file = Path(self.path, relative).resolve()
            if not self.bounds or any(map(file.is_relative_to, self.bounds)):
                return file
        raise errors.Fail(f"the external data '{location}' is outside the model's folder")


def with_given_weights(model: bytes, folder: DataFolder, options: SessionOptions) -> bytes:
    """`model` with the initialisers and the files of `options` inside it."""
    values = options._initializers | options._external_initializers
    absent = set(options._external_initializers)

    def edit(tensor: Tensor) -> list[Piece] | None:
        if tensor.defines is not None and tensor.defines in values:
            absent.discard(tensor.defines)
            return _replaced(tensor, values[tensor.defines].numpy())
        location = os.path.normpath(tensor.external_data.get("location", ""))
        if tensor.is_external and location in options._files:
            return tensor.with_raw_data(_part_of(options._files[location], tensor))
        if tensor.is_external and folder.bounds:
            folder.locate(location)  # The library checks links only for a model given by its path.
        return None

    pieces = _rewrite(model, edit)
    if absent:
        raise errors.Fail(f"the model has no initializer named {', '.join(sorted(absent))}")
    return b"".join(pieces)


def save(model: bytes, folder: DataFolder, options: SessionOptions) -> None:
    """Writes `model` with its external data inside it, or else in one file beside it."""
    path = Path(options.optimized_model_filepath)
    read = functools.cache(lambda location: memoryview(folder.locate(location).read_bytes()))

    def data_of(tensor: Tensor) -> memoryview:
        return _part_of(read(tensor.external_data.get("location", "")), tensor)

    whole = _rewrite(model, lambda x: x.with_raw_data(data_of(x)) if x.is_external else None)
    if _DATA_FILE not in options._entries and sum(map(len, whole)) <= _LARGEST_PROTOBUF:
        return _write(path, whole)

    name = options._entries.get(_DATA_FILE, f"{path.name}.data")
    least = int(options._entries.get(_LEAST_IN_DATA_FILE, 1024))
    moved: list[Piece] = []
    end = 0

    def move_out(tensor: Tensor) -> list[Piece] | None:
        nonlocal end
        data = data_of(tensor) if tensor.is_external else tensor.raw_data
        if data is None or len(data) < max(least, 1):
            return None if data is None else tensor.with_raw_data(data)
        offset = end + -end % _ALIGNMENT
        moved.extend((bytes(offset - end), data))
        end = offset + len(data)
        return tensor.with_external_data(location=name, offset=offset, length=len(data))

    outline = _rewrite(model, move_out)
    _write(path.parent / name, moved)
    _write(path, outline)


def _rewrite(model: bytes, edit: _tensors.Edit) -> list[Piece]:
    try:
        return _tensors.rewrite(model, edit)
    except ValueError as error:
        raise errors.InvalidProtobuf(f"the data is not an ONNX model: {error}") from None


def _replaced(tensor: Tensor, array: NDArray[Any]) -> list[Piece]:
    dtype = _types.to_dtype(tensor.data_type)
    if (array.dtype, list(array.shape)) != (dtype, tensor.dims):
        raise errors.Fail(
            f"the initializer '{tensor.defines}' is {dtype}{tensor.dims}, "
            f"but the value for it is {array.dtype}{list(array.shape)}"
        )
    if dtype.hasobject:
        texts = (x if isinstance(x, bytes) else str(x).encode() for x in array.flat)
        return tensor.with_strings(list(texts))
    if sys.byteorder == "big":
        array = array.byteswap()
    octets = array.reshape(-1).view(np.uint8)
    if (bits := _types.bit_width(dtype)) < 8:
        spread = np.unpackbits(octets[:, None], axis=1, count=bits, bitorder="little")
        octets = np.packbits(spread, bitorder="little")
    return tensor.with_raw_data(octets.data)


def _part_of(file: memoryview, tensor: Tensor) -> memoryview:
    bits = math.prod(tensor.dims) * _types.bit_width(_types.to_dtype(tensor.data_type))
    size = -(-bits // 8)
    offset = int(tensor.external_data.get("offset", 0))
    if (length := int(tensor.external_data.get("length", 0))) not in (0, size):
        raise errors.Fail(f"tensor '{tensor.name}' needs {size} bytes, but has {length}")
    if not 0 <= offset <= len(file) - size:
        raise errors.Fail(
            f"tensor '{tensor.name}' runs past the end of "
            f"'{tensor.external_data.get('location')}', which has {len(file)} bytes"
        )
    return file[offset : offset + size]


def _write(path: Path, pieces: Iterable[Piece]) -> None:
    """By a rename, since the pieces may lie in the very file that they replace."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            file.writelines(pieces)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
