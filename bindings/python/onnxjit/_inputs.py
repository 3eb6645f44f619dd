"""Turns what a caller feeds into what a run can read. Arrays that are fit already skip this."""

import sys
from collections.abc import Collection, Mapping, Sequence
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
    """As in ONNX Runtime, the None, NaN and numbers of a pandas column count as their `str`."""
    if isinstance(value, np.ndarray) and value.size > 0 and value.dtype.kind not in "OUST":
        raise _Misfit(f"must hold strings, but holds {value.dtype}; convert it with x.astype(str)")
    array = np.asarray(value, dtype=object)
    others = {kind for kind in set(map(type, array.flat)) if not issubclass(kind, (str, bytes))}
    if not others:
        return array
    for kind in others:
        if issubclass(kind, Collection) and not isinstance(value, np.ndarray):  # Ragged lists.
            raise _Misfit(f"must hold strings, but holds {kind.__name__}")
    texts = [str(element) if type(element) in others else element for element in array.flat]
    return np.array(texts, object).reshape(array.shape)


def _literal(value: object, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Python's numbers have no width, so they take the port's, unless that would change them."""
    natural = np.asarray(value)
    if natural.size == 0:
        return np.empty(natural.shape, dtype)
    if natural.dtype == dtype:
        return natural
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
    has_only_dlpack = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
    return from_dlpack(value) if has_only_dlpack or _is_torch_tensor(value) else np.asarray(value)


def from_dlpack(value: Any) -> NDArray[Any]:
    """An array over a DLPack tensor's memory, or over a copy where that lacks its values."""
    return _from_torch(value) if _is_torch_tensor(value) else np.from_dlpack(value)


def _is_torch_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def _from_torch(tensor: Any) -> NDArray[Any]:
    """NumPy takes no narrow float through DLPack, so those cross as integers of their width."""
    torch = sys.modules["torch"]
    # PyTorch negates and conjugates lazily, by flags that DLPack drops.
    tensor = tensor.detach().resolve_conj().resolve_neg()
    name = str(tensor.dtype).removeprefix("torch.")
    if not name.startswith(("bfloat", "float8")):
        return np.from_dlpack(tensor)
    bits = tensor.view(torch.int16 if name == "bfloat16" else torch.int8)
    return np.from_dlpack(bits).view(numpy_dtype(name))
