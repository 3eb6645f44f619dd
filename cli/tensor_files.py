"""Tensors in files: NumPy's .npy and .npz, and ONNX's .pb."""

import contextlib
import os
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnxjit
from numpy.typing import NDArray

_TENSOR_NAME_KEY = 8 << 3 | 2


def read_one(path: str) -> NDArray[Any]:
    if path.endswith(".npz"):
        raise onnxjit.InvalidInput(f"'{path}' names its own arrays: give it without a name")
    if not path.endswith((".npy", ".pb")):
        raise onnxjit.InvalidInput(f"'{path}' is not a .npy, .npz or .pb file")
    with _reading(path), open(path, "rb") as file:
        return _from_proto(file.read()) if path.endswith(".pb") else np.lib.format.read_array(file)


def own_name(path: str) -> str | None:
    """The name inside a .pb file that `read_one` has accepted."""
    if not path.endswith(".pb"):
        return None
    with open(path, "rb") as file:
        while key := _read_varint(file):
            wire_type = key & 7
            size = {1: 8, 5: 4}.get(wire_type) or _read_varint(file)
            if key == _TENSOR_NAME_KEY:
                return file.read(size).decode(errors="surrogateescape")
            file.seek(size if wire_type else 0, os.SEEK_CUR)
    return None


def read_archive(path: str) -> dict[str, NDArray[Any]]:
    with _reading(path), zipfile.ZipFile(path) as archive:
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
            for name in archive.namelist()
        }


def write_archive(path: Path, outputs: Mapping[str, object]) -> None:
    """Unlike `np.savez`, this takes any name, and never pickles."""
    arrays = {name: _storable(name, value) for name, value in outputs.items()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)


def typed(array: NDArray[Any], dtype: np.dtype[Any] | None) -> NDArray[Any]:
    """NumPy's files hold the narrow types as bare bytes, which take the type that is expected."""
    is_bare = array.dtype.type is np.void and array.dtype.names is None
    if dtype is not None and is_bare and array.itemsize == dtype.itemsize and dtype.kind != "O":
        return array.view(dtype)
    return array


def _storable(name: str, value: object) -> NDArray[Any]:
    if not isinstance(value, np.ndarray):
        raise onnxjit.InvalidInput(f"output '{name}' is not a tensor: write a .json file instead")
    if value.dtype.type.__module__ != "numpy":
        return value.view(f"V{value.itemsize}")
    return value.astype(str) if value.dtype.kind == "O" else value


@contextlib.contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, MemoryError):
        raise
    except Exception as error:  # Those of zipfile, zlib and NumPy have no other base in common.
        raise onnxjit.InvalidInput(f"cannot read a tensor from '{path}': {error}") from None


def _from_proto(tensor: bytes) -> NDArray[Any]:
    """The library reads every form of TensorProto, so it is given a model that outputs this one."""
    attribute = _field(1, b"value") + _field(5, tensor) + _field(20, 4)  # name, t, type = TENSOR
    node = _field(2, b"y") + _field(4, b"Constant") + _field(5, attribute)  # output, op_type
    graph = _field(1, node) + _field(2, b"tensor") + _field(12, _field(1, b"y"))  # name, output
    model = _field(1, 10) + _field(7, graph) + _field(8, _field(2, 29))  # ir_version, opset_import
    with onnxjit.ExecutionSession(model, backend="interpreter", cache=False) as session:
        return np.asarray(session.run()[0])


def _field(number: int, value: int | bytes) -> bytes:
    """One field of a protobuf message."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _varint(number: int) -> bytes:
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
    )


def _read_varint(file: BinaryIO) -> int:
    """Zero at the end of the file."""
    byte = int.from_bytes(file.read(1), "little")
    return byte if byte < 0x80 else byte & 0x7F | _read_varint(file) << 7
