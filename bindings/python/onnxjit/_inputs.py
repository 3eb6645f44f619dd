"""Turns what a caller feeds into what a run can read. Arrays that are fit already skip this."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._dtypes import numpy_dtype, spelling
from ._errors import InvalidInput
from ._records import Port


def prepare(port: Port, value: object) -> object:
    """None, a dense array of the port's type, a map's keys and values, or a list of either."""
    try:
        return _value(port, value)
    except _Misfit as misfit:
        raise InvalidInput(f"input '{port.name}' {misfit}") from None


class _Misfit(Exception):
    """What is wrong with an input, said without its name."""


def _value(port: Port, value: object) -> object:
    if value is None:
        return None
    if port.kind != "sequence":
        return _element(port, value)
    if not isinstance(value, Sequence) or isinstance(value, (str, bytes)):
        raise _Misfit(f"must be a list ({port.type}), but got {type(value).__name__}")
    return [_element(port, item) for item in value]


def _element(port: Port, value: object) -> object:
    if port.key_dtype is None:
        return _tensor(value, port.dtype)
    if not isinstance(value, Mapping):
        raise _Misfit(f"needs a dict ({port.type}), but got {type(value).__name__}")
    return _tensor(list(value), port.key_dtype), _tensor(list(value.values()), port.dtype)


def _tensor(value: object, dtype: np.dtype[Any]) -> NDArray[Any]:
    try:
        if dtype.kind == "O":
            array = _strings(value)
        elif isinstance(value, (list, tuple, range)) or type(value) in (bool, int, float, complex):
            array = _literal(value, dtype)
        else:
            array = _typed(value, dtype)
    except (BufferError, OverflowError, RuntimeError, TypeError, ValueError) as error:
        raise _Misfit(f"cannot be read as an array of {dtype.name}: {error}") from None
    return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED"])


def _strings(value: object) -> NDArray[Any]:
    array = np.asarray(value, dtype=object)
    for element in array.flat:
        if not isinstance(element, (str, bytes)):
            raise _Misfit(f"must hold strings, but holds {type(element).__name__}")
    return array


def _literal(value: object, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Python's numbers have no width, so they take the port's, unless that would change them."""
    natural = np.asarray(value)
    if natural.size == 0:
        return np.empty(natural.shape, dtype)
    whole = dtype.name.startswith(("int", "uint", "bool"))
    if natural.dtype.kind in "OUS" or (natural.dtype.kind == "c" and dtype.kind != "c"):
        raise _Misfit(f"must hold numbers that fit {dtype.name}")
    with np.errstate(invalid="ignore"):
        array = np.array(value, dtype)
    if whole and not np.array_equal(array, natural):
        raise _Misfit(f"holds numbers that {dtype.name} cannot represent")
    return array


def _typed(value: object, dtype: np.dtype[Any]) -> NDArray[Any]:
    array = _as_array(value)
    if array.dtype.kind in "OUS" and not isinstance(value, np.ndarray):
        raise _Misfit(f"must be an array of {dtype.name}, but got {type(value).__name__}")
    if array.dtype != dtype and array.dtype.newbyteorder() != dtype:
        cast = f"x.astype({spelling(dtype)})"
        if _is_torch_tensor(value):
            cast = f"x.to(torch.{dtype.name})"
        raise _Misfit(
            f"has the wrong element type: expected {dtype.name}, but got {array.dtype.name}; "
            f"convert it with {cast}"
        )
    return array


def _as_array(value: Any) -> NDArray[Any]:
    if _is_torch_tensor(value):
        return _from_torch(value)
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    return np.asarray(value)


def _is_torch_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def _from_torch(tensor: Any) -> NDArray[Any]:
    """NumPy takes no narrow float through DLPack, so those cross as integers of their width."""
    torch = sys.modules["torch"]
    tensor = tensor.detach()
    name = str(tensor.dtype).removeprefix("torch.")
    if not name.startswith(("bfloat", "float8")):
        return np.from_dlpack(tensor)
    bits = tensor.view(torch.int16 if name == "bfloat16" else torch.int8)
    return np.from_dlpack(bits).view(numpy_dtype(name))
