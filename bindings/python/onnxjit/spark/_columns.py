"""Reads Arrow columns as a model's inputs."""

import math
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._errors import InvalidInput
from .._records import Port

Rows: TypeAlias = NDArray[np.intp]

_VECTOR_FIELDS = ["type", "size", "indices", "values"]  # How Spark stores a vector of MLlib's.


class InputColumn:
    """A batch of a column of scalars, arrays, vectors or structs of scalars, and its input."""

    def __init__(self, array: pa.Array, name: str, port: Port) -> None:
        self.name = name
        self.port = port
        self._array = _densified(array) if _field_names(array) == _VECTOR_FIELDS else array
        self.is_whole = np.ones(len(array), bool)
        """For each row, whether there is no null in it."""
        self.shapes = np.empty((len(array), 0), np.int64)
        """Each row's size at each level of its arrays."""
        self._survey()

    def tensor(self, rows: Rows) -> NDArray[Any]:
        """Stacks whole rows of one shape, in the input's type."""
        array = self._array.take(rows)
        shape = self.shapes[rows[0]].tolist()
        for _ in shape:
            array = array.flatten()
        if fields := _field_names(array):
            elements = np.column_stack([*map(self._converted, array.flatten(), fields)])
            shape.append(len(fields))
        else:
            elements = self._converted(array, self.name)
        return elements.reshape(len(rows), *self._fitted(shape))

    def _survey(self) -> None:
        array, owners = self._array, np.arange(len(self._array))
        is_ragged = np.zeros(len(owners), bool)
        while _is_list(array.type):
            self.is_whole[owners[_nulls(array)]] = False
            lengths = array.value_lengths().fill_null(0).to_numpy()
            sizes = np.zeros(len(self._array), np.int64)
            sizes[owners] = lengths
            is_ragged[owners[sizes[owners] != lengths]] = True
            self.shapes = np.column_stack([self.shapes, sizes])
            array = array.flatten()
            # An owner for each element is costly, and only nesting or nulls need one.
            if pa.types.is_nested(array.type) or array.null_count:
                owners = np.repeat(owners, lengths)
        for part in array.flatten() if _field_names(array) else [array]:
            if part.null_count:
                self.is_whole[owners[_nulls(part)]] = False
        if (is_ragged & self.is_whole).any():
            raise self._misfit(self.name, "has a row whose inner arrays differ in length")

    def _converted(self, array: pa.Array, name: str) -> NDArray[Any]:
        """Floats are rounded to the input's precision, but integers have to fit exactly."""
        kind, dtype = array.type, self.port.dtype
        if pa.types.is_decimal(kind):
            array = array.cast(pa.float64())
        if dtype.kind == "O":
            fits = kind in (pa.string(), pa.large_string())
        else:
            tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
            fits = any(test(array.type) for test in tests)
        if not fits:
            raise self._misfit(name, f"holds {kind}")

        given: NDArray[Any] = array.to_numpy(zero_copy_only=False)
        with np.errstate(invalid="ignore", over="ignore"):
            elements = given.astype(dtype, copy=False)
        is_whole_number = dtype.name.startswith(("int", "uint", "bool"))
        if is_whole_number and given.dtype != dtype and (changed := elements != given).any():
            raise self._misfit(name, f"holds {given[changed][0]}")
        return elements

    def _fitted(self, shape: list[int]) -> list[int]:
        """The shape of a row of the input. A flat row is folded, where only one way does it."""
        if self.port.shape is None:
            return shape
        wanted = [size if isinstance(size, int) else None for size in self.port.shape[1:]]
        if len(shape) == len(wanted):
            if all(want in (None, size) for want, size in zip(wanted, shape, strict=True)):
                return shape
        elif len(shape) <= 1 and wanted.count(None) <= 1:
            rest = math.prod(shape) // max(math.prod(filter(None, wanted)), 1)
            folded = [rest if size is None else size for size in wanted]
            if math.prod(folded) == math.prod(shape):
                return folded
        raise self._misfit(self.name, f"has a row of shape {shape}" if shape else "holds scalars")

    def _misfit(self, name: str, fault: str) -> InvalidInput:
        port = self.port
        return InvalidInput(f"column '{name}' {fault}, but input '{port.name}' is {port.type}")


def _densified(vectors: pa.Array) -> pa.Array:
    """MLlib's vectors as arrays. A dense one has values alone; a sparse one has their indices."""
    _, sizes, indices, values = vectors.flatten()
    stored = values.value_lengths().fill_null(0).to_numpy()
    is_sparse = ~_nulls(indices)
    ends = np.cumsum(np.where(is_sparse, sizes.fill_null(0).to_numpy(), stored))
    offsets = np.concatenate([[0], ends])

    places = np.arange(stored.sum()) - np.repeat(np.cumsum(stored) - stored, stored)
    places[np.repeat(is_sparse, stored)] = indices.flatten().to_numpy()
    elements = np.zeros(offsets[-1])
    elements[np.repeat(offsets[:-1], stored) + places] = values.flatten().to_numpy()
    return pa.LargeListArray.from_arrays(offsets, elements, mask=values.is_null())


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def _field_names(array: pa.Array) -> list[str]:
    return [field.name for field in array.type] if pa.types.is_struct(array.type) else []


def _nulls(array: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(array.is_null())
