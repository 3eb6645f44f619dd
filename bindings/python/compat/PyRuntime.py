"""Runs compiled models, with the interface of IBM zDLC and onnx-mlir.

This file needs only NumPy, and works when it is copied anywhere. With onnxjit installed, a session
also takes an ONNX model.
"""

from __future__ import annotations

import ctypes
import functools
import os
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

__all__ = ["ExecutionSession", "OMExecutionSession", "PyExecutionSession"]

# By OM_DATA_TYPE. NumPy knows those from bfloat16 on once ml_dtypes is imported.
_TYPES = """
    void float32 uint8 int8 uint16 int16 int32 int64 object bool float16 float64 uint32 uint64
    complex64 complex128 bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz uint4
    int4 float4_e2m1fn float8_e8m0fnu uint2 int2 float6_e2m3fn float6_e3m2fn
""".split()  # noqa: SIM905
_STRING = _TYPES.index("object")

_Address, _Integer = ctypes.c_void_p, ctypes.c_int64

# The result and the parameters of each function that is used.
_FUNCTIONS: dict[str, Sequence[Any]] = {
    "omTensorCreate": (_Address, _Address, ctypes.POINTER(_Integer), _Integer, ctypes.c_int),
    "omTensorGetDataPtr": (_Address, _Address),
    "omTensorGetDataType": (ctypes.c_int, _Address),
    "omTensorGetRank": (_Integer, _Address),
    "omTensorGetShape": (ctypes.POINTER(_Integer), _Address),
    "omTensorSetOwning": (None, _Address, _Integer),
    "omTensorListCreate": (_Address, ctypes.POINTER(_Address), _Integer),
    "omTensorListDestroy": (None, _Address),
    "omTensorListGetOmtArray": (ctypes.POINTER(_Address), _Address),
    "omTensorListGetSize": (_Integer, _Address),
    "omQueryEntryPoints": (ctypes.POINTER(ctypes.c_char_p), ctypes.POINTER(_Integer)),
    "omInputSignature": (ctypes.c_char_p, ctypes.c_char_p),
    "omOutputSignature": (ctypes.c_char_p, ctypes.c_char_p),
    "omLastError": (ctypes.c_char_p,),
}
_ENTRY_POINT = (_Address, _Address)

_libc = ctypes.CDLL(None)

# For each path, the files that have been loaded from it.
_versions: dict[str, list[int]] = {}


class OMExecutionSession:
    """A compiled model, or an ONNX one. Any number of threads may run it at once.

    Failures raise `RuntimeError`.

    Args:
        shared_lib_path: The model's file.
        tag: The tag that it was compiled with; a library can do without.
        use_default_entry_point: If not, `set_entry_point` has to come before the other methods.
    """

    def __init__(
        self,
        shared_lib_path: str | os.PathLike[str],
        tag: str = "",
        use_default_entry_point: bool = True,
    ) -> None:
        path = os.fspath(shared_lib_path)
        if not (
            isinstance(path, str) and isinstance(tag, str) and use_default_entry_point in (0, 1)
        ):
            raise TypeError("expected a path and a tag as str, and a bool")
        self._model = _Source(path) if _is_source(path) else _Library(path)
        self._entry_point: str | None = None
        name = "run_main_graph" + ("" if tag.lower() in ("", "none") else f"_{tag.lower()}")
        self.set_entry_point(name)
        if not use_default_entry_point:
            self._entry_point = None

    def run(self, inputs: Iterable[Any] | None = None, *, input: Any = None) -> list[Any]:
        """Takes arrays by position, or one array alone, and returns a list of arrays."""
        entry_point = self._chosen("run")
        given = input if inputs is None else inputs
        arrays = [given] if isinstance(given, (np.ndarray, np.generic)) else list(given)
        for array in arrays:
            if not isinstance(array, (np.ndarray, np.generic)):
                raise TypeError(f"the inputs have to be NumPy arrays, not {type(array).__name__}")
            _type_number(array.dtype)
        return self._model.run(entry_point, arrays)

    def input_signature(self) -> str:
        """The inputs' types, shapes and names, as JSON."""
        return self._model.signature("Input", self._chosen("signature"))

    def output_signature(self) -> str:
        """The outputs' types, shapes and names, as JSON."""
        return self._model.signature("Output", self._chosen("signature"))

    def entry_points(self) -> list[str]:
        return self._model.entry_points()

    def set_entry_point(self, name: str) -> None:
        if name not in self.entry_points():
            raise RuntimeError(f"Cannot load symbol: '{name}'.\n")
        self._entry_point = name

    def _chosen(self, caller: str) -> str:
        if self._entry_point is None:
            advice = "Must set an entry point (e.g. run_main_graph)"
            raise RuntimeError(f"{advice} before calling {caller} function.\n")
        return self._entry_point


class ExecutionSession(OMExecutionSession):
    """The session of zDLC 3, which had no tags."""

    def __init__(
        self, shared_lib_path: str | os.PathLike[str], use_default_entry_point: bool = True
    ) -> None:
        super().__init__(shared_lib_path, "", use_default_entry_point)


PyExecutionSession = ExecutionSession


def _is_source(path: str) -> bool:
    return path.lower().endswith((".onnx", ".onnxtext", ".onnxtxt"))


class _Source:
    """An ONNX model, which onnxjit compiles as it loads it."""

    def __init__(self, path: str) -> None:
        try:
            import onnxjit
        except ImportError:
            raise RuntimeError(
                f"Cannot open library: '{path}'.\nIt is an ONNX model: compile it with zdlc, "
                "or install onnxjit to load it as it is.\n"
            ) from None
        self._session = onnxjit.ExecutionSession(path)

    def entry_points(self) -> list[str]:
        return self._session.entry_points()

    def signature(self, side: str, entry_point: str) -> str:
        session = self._session
        return session.input_signature() if side == "Input" else session.output_signature()

    def run(self, entry_point: str, arrays: list[Any]) -> list[Any]:
        return self._session.run(arrays)


class _Library:
    def __init__(self, path: str) -> None:
        try:
            self._handle = ctypes.CDLL(_spelling(path), use_errno=True)
        except (OSError, ValueError) as error:
            raise RuntimeError(f"Cannot open library: '{path}'.\n") from error
        weakref.finalize(self, _libc.dlclose, _Address(self._handle._handle)).atexit = False
        for name, types in _FUNCTIONS.items():
            self._declare(name, types)
        for name in self.entry_points():
            self._declare(name, _ENTRY_POINT)

    def _declare(self, name: str, types: Sequence[Any]) -> None:
        try:
            function = getattr(self._handle, name)
        except AttributeError:
            raise RuntimeError(f"Cannot load symbol: '{name}'.\n") from None
        function.restype, function.argtypes = types[0], types[1:]

    def entry_points(self) -> list[str]:
        count = _Integer()
        names = self._handle.omQueryEntryPoints(count)
        return [name.decode() for name in names[: count.value]]

    def signature(self, side: str, entry_point: str) -> str:
        return _decode(getattr(self._handle, f"om{side}Signature")(entry_point.encode()))

    def run(self, entry_point: str, arrays: list[Any]) -> list[Any]:
        om = self._handle
        elements = [_elements(array) for array in arrays]
        tensors = [
            om.omTensorCreate(address, (_Integer * x.ndim)(*x.shape), x.ndim, _type_number(x.dtype))
            for x, (address, _) in zip(arrays, elements, strict=True)
        ]
        inputs = om.omTensorListCreate((_Address * len(tensors))(*tensors), len(tensors))
        outputs = getattr(om, entry_point)(inputs)
        try:
            if not outputs:
                code = os.strerror(ctypes.get_errno())
                raise RuntimeError(
                    f"Runtime error during inference returning with ERRNO code '{code}'.\n"
                    f"{_decode(om.omLastError())}\n"
                )
            results = om.omTensorListGetOmtArray(outputs)[: om.omTensorListGetSize(outputs)]
            return [self._take(tensor) for tensor in results]
        finally:
            om.omTensorListDestroy(inputs)
            om.omTensorListDestroy(outputs)

    def _take(self, tensor: int) -> Any:
        om = self._handle
        shape = tuple(om.omTensorGetShape(tensor)[: om.omTensorGetRank(tensor)])
        data, number = om.omTensorGetDataPtr(tensor), om.omTensorGetDataType(tensor)
        if number == _STRING:
            strings = np.empty(shape, object)
            texts = ctypes.cast(data, ctypes.POINTER(ctypes.c_char_p))[: strings.size]
            strings.reshape(-1)[:] = [_decode(text) for text in texts]
            return strings
        dtype = _dtype(number)
        om.omTensorSetOwning(tensor, 0)
        return np.asarray(_Block(data, shape, dtype.itemsize)).view(dtype)


class _Block:
    """Owns memory from malloc, for as long as an array lies in it."""

    _free = _libc.free

    def __init__(self, address: int, shape: tuple[int, ...], width: int) -> None:
        self._address = _Address(address)
        self.__array_interface__ = {
            "data": (address, False),
            "shape": shape,
            "typestr": f"|V{width}",
        }

    def __del__(self) -> None:
        self._free(self._address)


def _spelling(path: str) -> str:
    """The loader knows a library by its path, so each new file there gets a longer one."""
    if os.sep not in path and not os.path.exists(path):
        return path  # For the loader to search.
    folder, name = os.path.split(os.path.abspath(path))
    inode = os.stat(path).st_ino
    versions = _versions.setdefault(os.path.join(folder, name), [])
    if inode not in versions:
        versions.append(inode)
    return os.path.join(folder, "./" * versions.index(inode) + name)


@functools.lru_cache
def _type_number(dtype: np.dtype[Any]) -> int:
    if dtype.kind in "UST":
        return _STRING
    if dtype.name not in _TYPES[1:]:
        raise RuntimeError(f"Numpy type not supported: {dtype}.")
    return _TYPES.index(dtype.name)


@functools.lru_cache
def _dtype(number: int) -> np.dtype[Any]:
    if _TYPES[number] not in np.sctypeDict:
        import ml_dtypes  # noqa: F401
    return np.dtype(_TYPES[number])


def _elements(array: Any) -> tuple[int, object]:
    """The address of an array's elements as a model reads them, and what holds them."""
    if _type_number(array.dtype) != _STRING:
        dense = np.asarray(array, array.dtype.newbyteorder("="), order="C")
        return dense.ctypes.data, dense
    table = (ctypes.c_char_p * array.size)(*map(_encode, np.ravel(array).tolist()))
    return ctypes.addressof(table), table


def _encode(text: object) -> bytes:
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    if not isinstance(data, bytes) or b"\0" in data:
        raise RuntimeError(f"an array of objects has to hold strings without NUL, not {text!r}")
    return data


def _decode(text: bytes) -> str:
    return text.decode(errors="surrogateescape")
