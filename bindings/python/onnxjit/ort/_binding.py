"""Inputs and outputs that are tied to a session ahead of its runs."""

import ctypes
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _types
from ._value import OrtValue, require_cpu

if TYPE_CHECKING:
    from ._session import InferenceSession


class IOBinding:
    """Bound memory is read and written in place, so it must outlive the runs."""

    def __init__(self, session: "InferenceSession") -> None:
        self._session = session
        self._inputs: dict[str, object] = {}
        self._outputs: dict[str, OrtValue] = {}
        self._buffers: dict[str, NDArray[Any]] = {}  # Of the outputs that came with one.

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        """Shares the memory of a dense array, and copies any other now."""
        is_array = isinstance(arr_on_cpu, np.ndarray)
        self._bind_input(
            name, OrtValue.ortvalue_from_numpy(arr_on_cpu)._value if is_array else arr_on_cpu
        )

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._bind_input(name, ortvalue.numpy() if ortvalue.is_tensor() else ortvalue._value)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DTypeLike | int,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_cpu(device_type)
        self._bind_input(name, _array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._bind_buffer(name, ortvalue.numpy())

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without `buffer_ptr`, the first run allocates one, which later runs reuse if it fits."""
        require_cpu(device_type)
        if buffer_ptr is None:
            self._outputs[name] = OrtValue(None)
            self._buffers.pop(name, None)
        elif element_type is None or shape is None:
            raise ValueError(f"the buffer of output '{name}' needs an element_type and a shape")
        else:
            self._bind_buffer(name, _array_at(buffer_ptr, element_type, shape))

    def get_outputs(self) -> list[OrtValue]:
        """In the order of binding. One without a buffer has no value until the next run."""
        return list(self._outputs.values())

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [
            result.numpy().copy() if result.is_tensor() else result._value
            for result in self._outputs.values()
        ]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._buffers.clear()

    def synchronize_inputs(self) -> None:
        """Does nothing: the CPU's memory is always up to date."""

    def synchronize_outputs(self) -> None:
        """Does nothing: the CPU's memory is always up to date."""

    def _bind_input(self, name: str, value: object) -> None:
        if name not in self._session._input_names:
            raise RuntimeError(f"the model has no input '{name}'")
        self._inputs[name] = value

    def _bind_buffer(self, name: str, array: NDArray[Any]) -> None:
        self._outputs[name] = OrtValue(array)
        self._buffers[name] = array

    def _destinations(self) -> dict[str, NDArray[Any]]:
        """The bound arrays that a run can write straight into: those that overlap no input,
        and a KV cache whose past and present are bound to one buffer."""
        extended = self._session.execution_session._native.extended_inputs()

        def clashes(output: str, array: NDArray[Any], name: str, value: object) -> bool:
            if not isinstance(value, np.ndarray) or not np.may_share_memory(array, value):
                return False
            is_same_buffer = array.__array_interface__ == value.__array_interface__
            return not (is_same_buffer and extended.get(output) == name)

        return {
            output: array
            for output, array in self._buffers.items()
            if not any(clashes(output, array, *each) for each in self._inputs.items())
        }

    def _receive(self, results: list[OrtValue]) -> None:
        for (name, bound), result in zip(list(self._outputs.items()), results, strict=True):
            if name not in self._buffers and not _fits(result, bound):
                self._outputs[name] = result
            elif result.numpy() is not bound.numpy():
                bound.update_inplace(result)


def _fits(result: OrtValue, earlier: OrtValue) -> bool:
    return result.is_tensor() and earlier.is_tensor() and result.shape() == earlier.shape()


def _array_at(address: int, element_type: DTypeLike | int, shape: Sequence[int]) -> NDArray[Any]:
    dtype = _types.to_dtype(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size == 0:  # PyTorch's empty tensors are at address zero.
        return np.empty(shape, dtype)
    if address == 0 or dtype.hasobject:
        raise ValueError(f"cannot bind {_types.tensor_type(dtype)} at address {address:#x}")
    memory = memoryview((ctypes.c_byte * size).from_address(address))
    return np.frombuffer(memory, dtype).reshape(shape)
