"""Inputs and outputs that are tied to a session ahead of its runs."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _types
from ._value import OrtValue, require_cpu


class IOBinding:
    """Bound memory is read and written in place, so it must outlive the runs."""

    def __init__(self, session: object) -> None:
        self._inputs: dict[str, object] = {}
        self._outputs: dict[str, NDArray[Any] | None] = {}
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue._value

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
        self._inputs[name] = _array_at(buffer_ptr, element_type, shape)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = ortvalue.numpy()

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without `buffer_ptr`, each run allocates the output."""
        require_cpu(device_type)
        if buffer_ptr is None:
            self._outputs[name] = None
        elif element_type is None or shape is None:
            raise ValueError(f"the buffer of output '{name}' needs an element_type and a shape")
        else:
            self._outputs[name] = _array_at(buffer_ptr, element_type, shape)

    def get_outputs(self) -> list[OrtValue]:
        """Those of the last run, in the order of binding."""
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [
            result.numpy().copy() if result.is_tensor() else result._value
            for result in self._results
        ]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Does nothing: the CPU's memory is always up to date."""

    def synchronize_outputs(self) -> None:
        """Does nothing: the CPU's memory is always up to date."""

    def _destinations(self) -> dict[str, NDArray[Any]]:
        """The bound arrays that a run can write straight into: those that overlap no input."""
        read = [value for value in self._inputs.values() if isinstance(value, np.ndarray)]
        return {
            name: array
            for name, array in self._outputs.items()
            if array is not None and not any(np.may_share_memory(array, each) for each in read)
        }

    def _receive(self, results: list[OrtValue]) -> None:
        for result, array in zip(results, self._outputs.values(), strict=True):
            if array is not None and result.numpy() is not array:
                OrtValue(array).update_inplace(result)
                result._value = array
        self._results = results


def _array_at(address: int, element_type: DTypeLike | int, shape: Sequence[int]) -> NDArray[Any]:
    dtype = _types.to_dtype(element_type)
    size = math.prod(shape) * dtype.itemsize
    if size == 0:  # PyTorch's empty tensors are at address zero.
        return np.empty(shape, dtype)
    if address == 0 or dtype.hasobject:
        raise ValueError(f"cannot bind {_types.tensor_type(dtype)} at address {address:#x}")
    memory = memoryview((ctypes.c_byte * size).from_address(address))
    return np.frombuffer(memory, dtype).reshape(shape)
