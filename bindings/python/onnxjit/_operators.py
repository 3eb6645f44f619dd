"""Operators that are written in Python."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._dtypes import numpy_dtype

_Sizes = list[int] | None
_SIZE = "size"


class TensorType(NamedTuple):
    """A tensor as a shape rule sees it."""

    dtype: DTypeLike
    shape: Sequence[int | str | None] | None
    """A name is an input's dynamic size. None is a size, or a rank, that only a run tells."""


@dataclass(frozen=True)
class Operator:
    """An operator of one's own, for the `operators` of a session.

    >>> Operator("org.example.Scale", lambda x, factor: x * factor)

    Args:
        name: "domain.Type".
        function: Takes a node's inputs as arrays and its attributes by name, and returns an
            array or a tuple of them. Several threads may call it at once.
        infer: The shape rule. It takes a `TensorType` for each input and the attributes, and
            returns one or a list. Without it, each output is like the first input.
        version: Part of the cache's key, so change it whenever `infer` changes. Without one, the
            session is not cached.
    """

    __module__ = "onnxjit"

    name: str
    function: Callable[..., Any]
    infer: Callable[..., TensorType | Sequence[TensorType]] | None = None
    version: str = ""

    def _add_to(self, options: _native.Options) -> None:
        # The collector cannot see the library's references, so the session has the strong one.
        options.add_operator(weakref.proxy(self))

    def _infer(
        self, inputs: list[tuple[str | None, _Sizes]], attributes: dict[str, Any], outputs: int
    ) -> list[tuple[str | None, _Sizes]]:
        if self.infer is None:
            return inputs[:1] * outputs
        types = (None if name is None else _from_native(name, sizes) for name, sizes in inputs)
        results = self.infer(*types, **_plain(attributes))
        return [*map(_to_native, [results] if isinstance(results, TensorType) else results)]

    def _kernel(self, attributes: dict[str, Any]) -> Callable[..., list[NDArray[Any]]]:
        keywords, operator = _plain(attributes), weakref.proxy(self)

        def run(*inputs: NDArray[Any] | None) -> list[NDArray[Any]]:
            results = operator.function(*inputs, **keywords)
            return [*map(_dense, results if isinstance(results, tuple) else [results])]

        return run


def _plain(attributes: dict[str, NDArray[Any]]) -> dict[str, Any]:
    return {name: array.item() if array.ndim == 0 else array for name, array in attributes.items()}


def _dense(result: object) -> NDArray[Any]:
    array = np.asarray(result)
    dtype = object if array.dtype.kind in "UT" else array.dtype.newbyteorder("=")
    return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED"])


def _from_native(name: str, sizes: _Sizes) -> TensorType:
    shape = [size if size >= 0 else f"{_SIZE}{-size}" for size in sizes or ()]
    return TensorType(numpy_dtype(name), None if sizes is None else shape)


def _to_native(result: TensorType) -> tuple[str, _Sizes]:
    def number(size: int | str | None) -> int:
        if isinstance(size, str):
            return -int(size.removeprefix(_SIZE))
        return -1 if size is None else size

    dtype = np.dtype(result.dtype)
    sizes = None if result.shape is None else [*map(number, result.shape)]
    return "string" if dtype.kind in "OUT" else dtype.name, sizes
