"""Interval arithmetic: for each element, the least and the greatest result that is right.

An operation that IEEE 754 defines adds no width, so a chain of them has one right answer, to the
bit. A sum or a function is computed in float64, and widened by the error that it is allowed.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

Function = Callable[..., np.ndarray]

BOOL = np.dtype(bool)

# A sum of n terms may be off by min(n, this) roundings of the sum of their magnitudes. That is the
# worst case of a short sum. A long one stays within it only if it is summed in blocks.
BLOCKED_SUM_ROUNDINGS = 256

# For the products, scales and biases around a sum.
EXTRA_ROUNDINGS = 4


def working_type(dtype: Any) -> np.dtype:
    """f16 values stay in f32 between operators."""
    return np.dtype(np.float32 if dtype == np.float16 else dtype)


@dataclass(frozen=True, eq=False)
class Interval:
    """A float that may be anything, even NaN, is unknown: its ends are NaN and infinity."""

    dtype: np.dtype
    low: np.ndarray
    high: np.ndarray
    """The same object as `low` if every element has just one right value."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.low.shape

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def ends(self) -> tuple[np.ndarray, ...]:
        return (self.low,) if self.low is self.high else (self.low, self.high)

    @property
    def unknown(self) -> np.ndarray:
        if self.low is self.high or not self.is_float:
            return np.False_
        return np.isnan(self.low) & ~np.isnan(self.high)

    @property
    def inexact(self) -> np.ndarray:
        return np.False_ if self.low is self.high else (self.low < self.high) | self.unknown

    @property
    def roundoff(self) -> float:
        """The relative error of one rounding."""
        return float(np.finfo(self.low.dtype).eps) / 2

    def midpoint_and_radius(self) -> tuple[np.ndarray, np.ndarray | float]:
        """In float64. The radius of an unknown element is NaN."""
        low = self.low.astype(np.float64)
        if self.low is self.high:
            return low, 0.0
        radius = np.where(self.inexact, self.high / np.float64(2) - low / 2, 0)
        return low + radius, radius

    def like(self, value: Any) -> Interval:
        return exact(np.asarray(value).astype(self.low.dtype), self.dtype)

    def forgetting(self, unknown: np.ndarray) -> Interval:
        return between(self.dtype, self.low, self.high, unknown) if np.any(unknown) else self

    def widened(self, relative: float, absolute: Any = 0) -> Interval:
        low, high = self.low.astype(np.float64), self.high.astype(np.float64)
        magnitude = np.maximum(abs(low), abs(high))
        slack = np.where(np.isfinite(magnitude), relative * magnitude + absolute, 0)
        return between(self.dtype, low - slack, high + slack)

    def __add__(self, other: Interval) -> Interval:
        return arithmetic(np.add, self, other)

    def __sub__(self, other: Interval) -> Interval:
        return arithmetic(np.subtract, self, other)

    def __mul__(self, other: Interval) -> Interval:
        return arithmetic(np.multiply, self, other)

    def __truediv__(self, other: Interval) -> Interval:
        # Sums and maxima leave the sign of a zero open, and with it that of x / 0.
        return monotonic(np.divide, self, other).forgetting((other.low <= 0) & (other.high >= 0))

    def __abs__(self) -> Interval:
        if not self.is_float:
            return pointwise(np.abs, self)
        low = np.maximum(np.maximum(self.low, -self.high), 0)
        return between(self.dtype, low, np.maximum(-self.low, self.high), self.unknown)


def exact(array: Any, dtype: Any = None) -> Interval:
    array = np.asarray(array)
    dtype = np.dtype(dtype or array.dtype)
    array = array.astype(working_type(dtype), copy=False)
    return Interval(dtype, array, array)


def between(dtype: Any, low: Any, high: Any, unknown: Any = False) -> Interval:
    """Rounds the ends to the type. Rounding is monotonic, so they still hold the result."""
    dtype = np.dtype(dtype)
    low, high = (np.asarray(end).astype(working_type(dtype), copy=False) for end in (low, high))
    if dtype.kind == "f":
        finite = np.isfinite(low) & np.isfinite(high)
        if not finite.all():
            unknown = unknown | ~(finite | (low == high) | (np.isnan(low) & np.isnan(high)))
        least, most = np.nan, np.inf
    else:
        least, most = (False, True) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if np.any(unknown):
        return Interval(dtype, np.where(unknown, least, low), np.where(unknown, most, high))
    return Interval(dtype, low, low if np.array_equal(low, high, equal_nan=True) else high)


def moved(function: Function, *operands: Interval) -> Interval:
    """For a function that moves elements, or takes the maxima or minima of some."""
    low = function(*(x.low for x in operands))
    if all(x.low is x.high for x in operands):
        return exact(low, operands[0].dtype)
    return between(operands[0].dtype, low, function(*(x.high for x in operands)))


def monotonic(function: Function, *operands: Interval, dtype: Any = None) -> Interval:
    """For an element-wise function that is monotonic in each operand: its extremes are corners."""
    dtype = dtype or operands[0].dtype
    corners = [function(*ends) for ends in itertools.product(*(x.ends for x in operands))]
    if len(corners) == 1:
        return exact(corners[0], dtype)
    low, high = functools.reduce(np.minimum, corners), functools.reduce(np.fmax, corners)
    return between(dtype, low, high, _any(x.unknown for x in operands))


def pointwise(function: Function, *operands: Interval) -> Interval:
    """For any other element-wise function, whose result is known only where its operands are."""
    result = exact(function(*(x.low for x in operands)), operands[0].dtype)
    return result.forgetting(_any(x.inexact for x in operands))


def arithmetic(function: Function, *operands: Interval) -> Interval:
    """Integers wrap, which is not monotonic."""
    return (monotonic if operands[0].is_float else pointwise)(function, *operands)


def either(a: Interval, b: Interval) -> Interval:
    return between(a.dtype, np.minimum(a.low, b.low), np.fmax(a.high, b.high))


def rounded_to_half(x: Interval) -> Interval:
    return monotonic(lambda a: a.astype(np.float16), x, dtype=np.float16)


def maybe_rounded(x: Interval) -> Interval:
    return either(x, rounded_to_half(x)) if x.dtype == np.float16 else x


def summed(function: Function, roundings: int, *operands: Interval) -> Interval:
    """For a function that adds up elements, or products of them, in any order.

    It may round as often as `roundings` says. Sums of small whole numbers have to be exact.
    """
    first = operands[0]
    if not first.is_float:
        return _summed_integers(function, operands)
    midpoints, radii = zip(*(x.midpoint_and_radius() for x in operands), strict=True)
    value = function(*midpoints)
    magnitudes = [np.where(np.isfinite(m), abs(m), 0) for m in midpoints]
    least = most = function(*magnitudes)
    is_exact = all(x.low is x.high for x in operands)
    if not is_exact:
        most = function(*(m + r for m, r in zip(magnitudes, radii, strict=True)))
    limits = np.finfo(first.low.dtype)
    # In float64, this evaluation rounds as much as the one that it judges.
    roundings = (roundings + EXTRA_ROUNDINGS) * (3 if first.dtype == np.float64 else 1)
    error = abs(most - least) + roundings * (first.roundoff * most + (most > 0) * limits.tiny)
    if is_exact and all(np.array_equal(m, np.rint(m)) for m in magnitudes):
        error = np.where(most * first.roundoff < 1, 0, error)
    unknown = ~(most + error <= limits.max)
    if len(operands) > 1 and not is_exact and not np.isfinite(value).all():
        # An infinity times a factor that may be zero.
        signless = any(np.any(x.inexact & (x.low <= 0) & (x.high >= 0)) for x in operands)
        unknown |= signless & ~np.isfinite(value)
    return between(first.dtype, value - error, value + error, unknown)


def _summed_integers(function: Function, operands: tuple[Interval, ...]) -> Interval:
    # NumPy multiplies floats far faster, and no sum of bytes' products is long enough to round.
    are_small = all(np.all((x.low > -256) & (x.low < 256)) for x in operands)
    value = function(*(x.low.astype(np.float64 if are_small else np.int64) for x in operands))
    result = exact(np.asarray(value).astype(np.int64), operands[0].dtype)
    if all(x.low is x.high for x in operands):
        return result
    marks = [np.where(x.inexact, np.nan, np.zeros(x.shape)) for x in operands]
    return result.forgetting(np.isnan(function(*marks)))


def _any(masks: Any) -> np.ndarray:
    return functools.reduce(np.logical_or, masks)
