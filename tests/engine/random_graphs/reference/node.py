"""What the definition of an operator is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .interval import BLOCKED_SUM_ROUNDINGS, Function, Interval, summed


@dataclass(frozen=True)
class Node:
    inputs: list[Interval | None]
    attributes: dict[str, Any]
    is_lenient: bool
    """Whether to allow for ONNX Runtime, which promises less accuracy than onnxjit does."""

    def __getitem__(self, position: int) -> Interval | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def get(self, attribute: str, default: Any = None) -> Any:
        value = self.attributes.get(attribute, default)
        return value.decode() if isinstance(value, bytes) else value

    def numbers(self, position: int) -> Any:
        """An operand that holds sizes, axes or indices, as Python numbers."""
        assert self[position].low is self[position].high, "a size or an index is not exact"
        return self[position].low.tolist()

    def roundings(self, terms: int) -> int:
        """How many a sum may take."""
        return terms if self.is_lenient else min(terms, BLOCKED_SUM_ROUNDINGS)

    def sum(self, function: Function, terms: int, *operands: Interval) -> Interval:
        result = summed(function, self.roundings(terms), *operands)
        if self.is_lenient and not result.is_float:
            # ONNX Runtime reduces integers in float64, and does not wrap.
            magnitude = function(*(abs(x.low.astype(np.float64)) for x in operands))
            return result.forgetting(magnitude > min(np.iinfo(result.dtype).max, 2**53))
        return result


Definition = Callable[[Node], Interval | list[Interval | None]]
