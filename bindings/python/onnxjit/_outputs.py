"""Checks the arrays that a caller gives a run to write into."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import InvalidInput
from ._records import Port

Out: TypeAlias = Mapping[str, NDArray[Any]] | Sequence[NDArray[Any] | None] | NDArray[Any]
Destination: TypeAlias = tuple[NDArray[Any], int]


def destinations(
    out: Out, ports: list[Port], chosen: Sequence[str] | None
) -> list[Destination | None]:
    """For each wanted output, None or its array and its position among `ports`."""
    positions = {port.name: position for position, port in enumerate(ports)}
    wanted = [port.name for port in ports] if chosen is None else chosen
    arrays = _by_name(out, wanted)
    for name in arrays:
        if name not in wanted or name not in positions:
            raise InvalidInput(f"out has an array for '{name}', which is not a wanted output")
        _check(arrays[name], ports[positions[name]])
    return [(arrays[name], positions[name]) if name in arrays else None for name in wanted]


def _by_name(out: Out, wanted: Sequence[str]) -> Mapping[str, NDArray[Any]]:
    if isinstance(out, Mapping):
        return out
    arrays = [out] if isinstance(out, np.ndarray) else out
    if len(arrays) != len(wanted):
        raise InvalidInput(f"out needs {len(wanted)} entries, but has {len(arrays)}")
    return {name: array for name, array in zip(wanted, arrays, strict=True) if array is not None}


def _check(array: object, port: Port) -> None:
    # An output's type may be undeclared, and depend on a variant: then the run checks it.
    dtype = np.asarray(array).dtype if port.dtype is None else port.dtype
    if port.kind != "tensor" or dtype.kind in "OUST":
        raise InvalidInput(f"output '{port.name}' is {port.type}, which out cannot take")
    if not (isinstance(array, np.ndarray) and array.dtype == dtype and array.flags.carray):
        raise InvalidInput(
            f"out for '{port.name}' must be a writable, C-contiguous array of {dtype.name}"
        )
