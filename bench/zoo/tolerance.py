"""How far one engine's outputs may lie from another's."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bench.zoo.inputs import Array


def relative_error(actual: Array, expected: Array) -> float:
    """The largest difference, as a share of the largest expected magnitude."""
    return float(np.abs(actual - expected).max() / np.abs(expected).max())


def largest_error(actual: Sequence[Array], expected: Sequence[Array]) -> float | None:
    """The largest relative error among those outputs that have one."""
    pairs = zip(actual, expected, strict=False)
    floats = [(a, b) for a, b in pairs if b.dtype.kind == "f" and a.shape == b.shape and b.any()]
    return max((relative_error(*pair) for pair in floats), default=None)


def cosine_distance(actual: Array, expected: Array) -> float:
    lengths = np.linalg.norm(actual) * np.linalg.norm(expected)
    return float(1 - np.vdot(actual, expected) / lengths)


def spectral_distance(actual: Array, expected: Array) -> float:
    """The cosine distance of two sounds' spectrograms, which leave out their phases."""
    window = np.hanning(512)

    def spectrogram(sound: Array) -> Array:
        frames = sliding_window_view(sound.ravel(), window.size)[:: window.size // 4]
        return np.abs(np.fft.rfft(frames * window))

    return cosine_distance(spectrogram(actual), spectrogram(expected))


@dataclass(frozen=True)
class Tolerance:
    metric: Callable[[Array, Array], float]
    limit: float

    def mismatch(self, actual: Sequence[Array], expected: Sequence[Array]) -> str | None:
        """Describes the first output that is out of tolerance. Integers must be equal."""
        if len(actual) != len(expected):
            return f"{len(actual)} outputs, expected {len(expected)}"
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            if fault := self._fault(*pair):
                return f"output {index}: {fault}"
        return None

    def _fault(self, actual: Array, expected: Array) -> str | None:
        if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
            return f"{actual.dtype}{actual.shape}, expected {expected.dtype}{expected.shape}"
        if np.array_equal(actual, expected):
            return None
        if not np.issubdtype(expected.dtype, np.floating):
            return f"{np.count_nonzero(actual != expected)} of {expected.size} values differ"
        with np.errstate(divide="ignore", invalid="ignore"):
            error = self.metric(actual.astype(np.float64), expected.astype(np.float64))
        if math.isnan(error) or error > self.limit:
            return f"{self.metric.__name__.replace('_', ' ')} {error:.1e}, limit {self.limit:.0e}"
        return None


F32 = Tolerance(relative_error, 1e-4)
# Random weights amplify rounding with depth.
DEEP = Tolerance(relative_error, 2e-4)
INT16 = Tolerance(relative_error, 5e-3)
INT16_TRAINED = Tolerance(relative_error, 3e-3)
F16 = Tolerance(relative_error, 1e-2)
# A whole application runs several models, or one many times over.
APPLICATION = Tolerance(relative_error, 1e-3)
# One flipped rounding spreads through all that follows it.
QUANTISED = Tolerance(cosine_distance, 0.02)
# A vocoder sums its phases over the whole sound, so rounding changes them at random.
SPEECH = Tolerance(spectral_distance, 0.01)
