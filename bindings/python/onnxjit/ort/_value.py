"""`OrtValue`, which here is a thin cover on what `run` takes and gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._inputs import from_dlpack
from . import _types, errors


def require_cpu(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise errors.NotImplemented(f"onnxjit.ort has no memory on the device '{device_type}'")


class OrtValue:
    """A tensor in the CPU's memory or, as an output, also a sequence, a map or nothing."""

    def __init__(self, value: object, type_name: str | None = None) -> None:
        """`type_name` is needed for all but arrays."""
        self._value = value
        self._type_name = type_name

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        """Shares the memory of a dense array, and copies any other."""
        require_cpu(device_type)
        return cls(np.require(numpy_obj, requirements=["C_CONTIGUOUS", "ALIGNED"]))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: NDArray[Any], /, onnx_element_type: int
    ) -> "OrtValue":
        """Reads the array's bits as another type."""
        return cls.ortvalue_from_numpy(data.view(_types.to_dtype(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: DTypeLike | int,
        device_type: str = "cpu",
        device_id: int = 0,
    ) -> "OrtValue":
        """A new tensor, of a NumPy type or of ONNX's number for one."""
        require_cpu(device_type)
        return cls(np.zeros(shape, _types.to_dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":
        return cls.ortvalue_from_numpy(from_dlpack(data))

    def numpy(self) -> NDArray[Any]:
        """The tensor, without a copy."""
        if not isinstance(self._value, np.ndarray):
            raise errors.InvalidArgument(f"this {self._type_name} is no tensor")
        return self._value

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        """Overwrites the elements, which keep their address."""
        target, source = self.numpy(), np.asarray(data)
        if (source.dtype, source.size) != (target.dtype, target.size):
            raise RuntimeError(
                f"expected {target.size} elements of {target.dtype}, "
                f"but got {source.size} of {source.dtype}"
            )
        target[...] = source.reshape(target.shape)

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        return self._type_name or _types.tensor_type(self.numpy().dtype)

    def element_type(self) -> int:
        return _types.type_number(self.numpy().dtype)

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return "seq(tensor" in self.data_type()

    def is_sparse_tensor(self) -> bool:
        return False

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> object:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()
