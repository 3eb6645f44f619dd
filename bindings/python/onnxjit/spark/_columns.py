"""Reads Arrow columns as a model's inputs."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .._errors import InvalidInput
from .._records import Port

Rows: TypeAlias = NDArray[np.intp]

_NUMBER_TESTS = (
    pa.types.is_integer,
    pa.types.is_floating,
    pa.types.is_boolean,
    pa.types.is_decimal,
)


class MissingValues(NamedTuple):
    """How an input takes a null element."""

    marker: float
    """The number that the model reads as missing."""
    required: list[int]
    """The features that cannot be missing."""


class InputColumn:
    """A batch of a column of scalars, arrays, vectors or structs of scalars, and its input."""

    def __init__(
        self, array: pa.Array, name: str, port: Port, missing: MissingValues | None
    ) -> None:
        self.name = name
        self.port = port
        self._array = array
        self._missing = missing
        self.is_whole = np.ones(len(array), bool)
        """For each row, whether it is free of nulls that the model cannot take."""
        self.shapes = np.empty((len(array), 0), np.int64)
        """Each row's size at each level of its arrays."""
        if _is_vector(array):
            self.is_whole = ~_nulls(array)
            self.shapes = _vector_sizes(array)[:, None]
        else:
            self._survey()

    def tensor(self, rows: Rows) -> NDArray[Any]:
        """Stacks whole rows of one shape, in the input's type."""
        array = self._array.take(rows)
        shape = self.shapes[rows[0]].tolist()
        if _is_vector(array):
            return self._densified(array, shape[0]).reshape(len(rows), *self._fitted(shape))
        for _ in shape:
            array = array.flatten()
        if fields := _field_names(array):
            elements = np.column_stack([*map(self._filled, array.flatten(), fields)])
            shape.append(len(fields))
        else:
            elements = self._filled(array, self.name)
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
        is_struct = bool(_field_names(array))
        if is_struct:
            self.is_whole[owners[_nulls(array)]] = False
        for field, part in enumerate(array.flatten() if is_struct else [array]):
            if not part.null_count:
                continue
            nulls = np.flatnonzero(_nulls(part))
            if self._missing:
                places = nulls - np.searchsorted(owners, owners[nulls])
                nulls = nulls[np.isin(places + field, self._missing.required)]
            self.is_whole[owners[nulls]] = False
        if (is_ragged & self.is_whole).any():
            raise self._misfit(self.name, "has a row whose inner arrays differ in length")

    def _densified(self, vectors: pa.Array, size: int) -> NDArray[Any]:
        """A dense vector has values alone; a sparse one has their indices."""
        _, _, indices, values = vectors.flatten()
        stored = values.value_lengths().to_numpy()
        places = np.arange(stored.sum()) - np.repeat(np.cumsum(stored) - stored, stored)
        places[np.repeat(~_nulls(indices), stored)] = indices.flatten().to_numpy()
        elements = np.zeros((len(vectors), size), self.port.dtype)
        owners = np.repeat(np.arange(len(vectors)), stored)
        elements[owners, places] = self._converted(values.flatten(), self.name)
        return elements

    def _filled(self, array: pa.Array, name: str) -> NDArray[Any]:
        """The elements, with the model's own marker for each null."""
        if not (array.null_count and self._missing):
            return self._converted(array, name)
        elements = np.full(len(array), self._missing.marker, self.port.dtype)
        if array.null_count < len(array):
            elements[~_nulls(array)] = self._converted(array.drop_null(), name)
        return elements

    def _converted(self, array: pa.Array, name: str) -> NDArray[Any]:
        """Floats are rounded to the input's precision, but must be in its range. Integers have to
        fit exactly."""
        kind, dtype = array.type, self.port.dtype
        if dtype.kind == "O":
            fits = kind in (pa.string(), pa.large_string())
        else:
            fits = any(test(kind) for test in _NUMBER_TESTS)
        if not fits:
            raise self._misfit(name, f"holds {kind}")

        is_whole_number = dtype.name.startswith(("int", "uint", "bool"))
        if pa.types.is_decimal(kind):
            array = self._from_decimals(array, name, is_whole_number)
        given: NDArray[Any] = array.to_numpy(zero_copy_only=False)
        if given.dtype == dtype:
            return given
        with np.errstate(invalid="ignore", over="ignore"):
            elements = given.astype(dtype)
        if is_whole_number:
            changed = elements != given
        else:
            changed = ~np.isfinite(elements) & (elements != given) & ~np.isnan(given)
        if changed.any():
            raise self._misfit(name, f"holds {given[changed][0]}")
        return elements

    def _from_decimals(self, array: pa.Array, name: str, is_whole_number: bool) -> pa.Array:
        if not is_whole_number:  # Arrow's direct cast can miss the nearest float.
            return array.cast(pa.string()).cast(pa.float64())
        widest = np.iinfo(np.uint64 if self.port.dtype == np.uint64 else np.int64)
        try:
            return array.cast(pa.from_numpy_dtype(widest.dtype))
        except pa.ArrowInvalid:
            numbers = array.to_pylist()
            misfit = next(x for x in numbers if x != int(x) or not widest.min <= x <= widest.max)
            raise self._misfit(name, f"holds {misfit}") from None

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


def _is_vector(array: pa.Array) -> bool:
    """Whether this is how Spark stores MLlib's vectors, rather than features of the same names."""
    fields = ["type", "size", "indices", "values"]
    return _field_names(array) == fields and _is_list(array.type.field("values").type)


def _vector_sizes(vectors: pa.Array) -> NDArray[np.int64]:
    _, sizes, indices, values = vectors.flatten()
    stored = values.value_lengths().fill_null(0).to_numpy()
    return np.asarray(np.where(_nulls(indices), stored, sizes.fill_null(0).to_numpy()), np.int64)


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def _field_names(array: pa.Array) -> list[str]:
    return [field.name for field in array.type] if pa.types.is_struct(array.type) else []


def _nulls(array: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(array.is_null())
