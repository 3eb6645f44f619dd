"""Tensors in files: NumPy's .npy and .npz, and ONNX's .pb."""

import contextlib
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxjit
from numpy.typing import NDArray
from onnxjit._protobuf import field, fields

_TENSOR_NAME = 8  # The field of TensorProto.


def extension(path: str | Path) -> str:
    """In lower case, since Windows and its users write ".NPY" too."""
    return Path(path).suffix.lower()


def read_one(path: str) -> NDArray[Any]:
    kind = extension(path)
    if kind == ".npz":
        arrays = list(read_archive(path).values())
        if len(arrays) != 1:
            raise onnxjit.InvalidInput(f"'{path}' names its own arrays: give it without a name")
        return arrays[0]
    if kind not in (".npy", ".pb"):
        raise onnxjit.InvalidInput(f"'{path}' is not a .npy, .npz or .pb file")
    with _reading(path), open(path, "rb") as file:
        return _from_proto(file.read()) if kind == ".pb" else np.lib.format.read_array(file)


def own_name(path: str) -> str | None:
    """The name inside a .pb file that `read_one` has accepted."""
    if extension(path) != ".pb":
        return None
    for number, value, _ in fields(memoryview(Path(path).read_bytes())):
        if number == _TENSOR_NAME and isinstance(value, memoryview):
            return str(value, "utf-8", "surrogateescape")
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
    attribute = field(1, b"value") + field(5, tensor) + field(20, 4)  # name, t, type = TENSOR
    node = field(2, b"y") + field(4, b"Constant") + field(5, attribute)  # output, op_type
    graph = field(1, node) + field(2, b"tensor") + field(12, field(1, b"y"))  # name, output
    model = field(1, 10) + field(7, graph) + field(8, field(2, 29))  # ir_version, opset_import
    with onnxjit.ExecutionSession(model, backend="interpreter", cache=False) as session:
        return np.asarray(session.run()[0])
