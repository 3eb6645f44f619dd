"""A decoder's past keys and values, which a command line has no good way to spell."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
import onnxjit

_Shape: TypeAlias = list[int | str | None]

# Exporters pair "past_key_values.0.key" with "present.0.key", and "past_0" with "present_0".
_PREFIX = re.compile(r"^(past|present)(_key_values)?")


def fixed_sizes(session: onnxjit.ExecutionSession) -> dict[str, int]:
    """The named dims of a past that are fixed in its present, such as a symbolic head size."""
    return {
        name: size
        for _, past, present in _pairs(session)
        for name, size in zip(past, present, strict=True)
        if isinstance(name, str) and isinstance(size, int)
    }


def empty_pasts(session: onnxjit.ExecutionSession, feed: Mapping[str, Any]) -> dict[str, Any]:
    """If `feed` has no past at all, each as a first step has it: zeros, of length 0."""
    pairs = list(_pairs(session))
    if any(port.name in feed for port, _, _ in pairs):
        return {}
    sizes: dict[Any, int] = fixed_sizes(session)
    for port in session.inputs:
        if port.name in feed:
            sizes.update(zip(port.shape or [], feed[port.name].shape, strict=False))
    sizes.pop(None, None)
    return {
        port.name: np.zeros(
            [x if isinstance(x, int) else sizes.get(x, 0) for x in past], port.dtype
        )
        for port, past, _ in pairs
    }


def _pairs(session: onnxjit.ExecutionSession) -> Iterator[tuple[onnxjit.Port, _Shape, _Shape]]:
    """Each past, with its shape and its present's."""
    presents = {_PREFIX.sub("", x.name): x.shape for x in session.outputs if _PREFIX.match(x.name)}
    for port in session.inputs:
        present = presents.get(_PREFIX.sub("", port.name)) if _PREFIX.match(port.name) else None
        if port.kind == "tensor" and port.shape and present and len(port.shape) == len(present):
            yield port, port.shape, present
