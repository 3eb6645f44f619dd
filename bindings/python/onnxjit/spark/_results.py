"""Writes a model's outputs as an Arrow column."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._errors import Unsupported
from .._records import Port

_SPARK_INTEGERS = (np.bool_, np.int8, np.int16, np.int32, np.int64)
_SPARK_FLOATS = (np.float32, np.float64)


def column_type(outputs: Sequence[Port]) -> pa.DataType:
    types = [_row_type(port) for port in outputs]
    if len(outputs) == 1:
        return types[0]
    return pa.struct(zip((port.name for port in outputs), types, strict=True))


def to_column(outputs: Sequence[Port], runs: Sequence[list[Any]]) -> pa.Array:
    """The rows of all the runs, in order."""
    if not runs:
        return pa.array([], column_type(outputs))
    fields = [
        pa.concat_arrays([*_pieces(port, results)])
        for port, results in zip(outputs, zip(*runs, strict=True), strict=True)
    ]
    if len(outputs) == 1:
        return fields[0]
    return pa.StructArray.from_arrays(fields, [port.name for port in outputs])


def _row_type(port: Port) -> pa.DataType:
    has_rows = port.shape != [] if port.kind == "tensor" else port.kind == "sequence"
    if not has_rows or port.optional or (port.kind == "sequence" and port.key_dtype is None):
        raise _no_column(port)
    row = _element_type(port, port.dtype)
    if port.key_dtype is not None:
        return pa.map_(_element_type(port, port.key_dtype), row)
    for _ in range(1 if port.shape is None else len(port.shape) - 1):
        row = pa.list_(row)
    return row


def _element_type(port: Port, dtype: np.dtype[Any]) -> pa.DataType:
    """The narrowest of Spark's types that holds every value."""
    if dtype.kind == "O":
        return pa.string()
    for candidate in _SPARK_FLOATS if "float" in dtype.name else _SPARK_INTEGERS:
        if np.can_cast(dtype, candidate):
            return pa.from_numpy_dtype(candidate)
    raise _no_column(port)


def _no_column(port: Port) -> Unsupported:
    return Unsupported(
        f"output '{port.name}' ({port.type}) cannot be a column; leave it out with `outputs`"
    )


def _pieces(port: Port, results: Sequence[Any]) -> Iterator[pa.Array]:
    if port.key_dtype is not None:
        yield pa.array([[*row.items()] for rows in results for row in rows], _row_type(port))
        return
    for _, alike in itertools.groupby(results, lambda tensor: tensor.shape[1:]):
        yield _nested(port, np.concatenate([*alike]))


def _nested(port: Port, tensor: NDArray[Any]) -> pa.Array:
    """Where the model does not declare a rank, each row is flat."""
    if port.shape is None:
        tensor = tensor.reshape(len(tensor), -1)
    elif tensor.ndim != len(port.shape):
        raise Unsupported(f"output '{port.name}' is {port.type}, but came as {list(tensor.shape)}")
    if tensor.dtype.type.__module__ != "numpy":  # Arrow lacks the narrow types.
        tensor = tensor.astype(np.float32)
    array = pa.array(tensor.ravel()).cast(_element_type(port, port.dtype))
    for axis in reversed(range(1, tensor.ndim)):
        offsets = np.arange(np.prod(tensor.shape[:axis]) + 1) * tensor.shape[axis]
        array = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), array)
    return array
