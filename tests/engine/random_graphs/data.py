"""The kinds of data that inputs and weights hold."""

from collections.abc import Callable, Sequence

import numpy as np

Kind = Callable[[np.random.Generator, Sequence[int]], np.ndarray]

NO_DATA = float(np.finfo(np.float32).min)
"""What a raster holds where it has no value."""


def whole(rng: np.random.Generator, shape: Sequence[int]) -> np.ndarray:
    """Sums of these are exact in any order, so a result that lacks one term stands out."""
    return rng.integers(-3, 4, shape).astype(float)


def noise(rng: np.random.Generator, shape: Sequence[int]) -> np.ndarray:
    return rng.standard_normal(shape)


def offset(rng: np.random.Generator, shape: Sequence[int]) -> np.ndarray:
    return noise(rng, shape) + rng.choice([-120, -21, 5, 1000])


def constant(rng: np.random.Generator, shape: Sequence[int]) -> np.ndarray:
    """A sum of equal terms rounds the same way again and again."""
    return np.full(shape, rng.choice([0, 1, 0.1, 1 / 9, 0.7, -119.9, 254.9]))


def page(rng: np.random.Generator, shape: Sequence[int]) -> np.ndarray:
    """A plain background with a little ink."""
    return np.where(rng.random(shape) < 0.05, rng.random(shape), rng.choice([0.9, 2.64, 255]))


def mask(rng: np.random.Generator, shape: Sequence[int]) -> np.ndarray:
    """Zeros and ones, with whole regions of zeros."""
    return _with_blank_regions(rng, rng.integers(0, 2, shape).astype(float))


def sparse(rng: np.random.Generator, shape: Sequence[int]) -> np.ndarray:
    return _with_blank_regions(rng, np.maximum(noise(rng, shape), 0))


def large(rng: np.random.Generator, shape: Sequence[int]) -> np.ndarray:
    """Whole numbers whose products round in f32, and wrap in int32."""
    return rng.choice([7, -7, 4097, 2396747, -16777215, 1103515245], shape).astype(float)


def outliers(rng: np.random.Generator, shape: Sequence[int]) -> np.ndarray:
    return _with_some(rng, noise(rng, shape), [800, -65504, 1e6, 1e9, NO_DATA])


def non_finite(rng: np.random.Generator, shape: Sequence[int]) -> np.ndarray:
    return _with_some(rng, rng.choice([whole, noise])(rng, shape), [np.nan, np.inf, -np.inf])


def _with_some(rng: np.random.Generator, array: np.ndarray, values: list[float]) -> np.ndarray:
    array = np.array(array)
    for value in rng.choice(values, rng.integers(1, 3) if array.size else 0):
        array.flat[rng.integers(array.size)] = value
    return array


def _with_blank_regions(rng: np.random.Generator, array: np.ndarray) -> np.ndarray:
    """Blanks a corner of the last two axes, through all the others."""
    array = np.array(array)
    array[(..., *(slice(rng.integers(n + 1)) for n in array.shape[-2:]))] = 0
    return array


def elements(kind: Kind, seed: int, dtype: np.dtype, shape: Sequence[int]) -> np.ndarray:
    rng = np.random.default_rng(seed)
    if dtype.kind == "b":
        return np.asarray(rng.integers(0, 2, shape), bool)
    if dtype.kind != "f":
        kind = kind if kind in (mask, large) else whole
        return np.asarray(kind(rng, shape)).astype(np.int64).astype(dtype)
    values, most = kind(rng, shape), float(np.finfo(dtype).max)
    return np.asarray(np.where(np.isinf(values), values, np.clip(values, -most, most)), dtype)


# For a graph: the kinds that its inputs are drawn from, those for its weights, and how often.
MIXES: dict[tuple[tuple[Kind, ...], tuple[Kind, ...]], int] = {
    ((whole,), (whole,)): 5,
    ((noise,), (noise,)): 2,
    ((offset, constant, page), (noise, noise, constant)): 4,
    ((mask, mask, sparse), (whole, constant, noise)): 2,
    ((outliers, outliers, noise), (noise,)): 2,
    ((non_finite, non_finite, whole), (whole, noise)): 2,
    ((large, noise, offset, constant, sparse), (large, noise, whole)): 1,
}
