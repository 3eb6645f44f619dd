"""scikit-learn's 8x8 handwritten digits, split the same way for training and for the demo."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits

MODEL = Path(__file__).with_name("digits.onnx")
FULL_INK = 16
HELD_OUT_EVERY = 5


class Digits(NamedTuple):
    pixels: NDArray[np.float32]  # [count, 1, 8, 8], from 0 for paper to 1 for ink
    labels: NDArray[np.int64]


def load(*, held_out: bool) -> Digits:
    digits = load_digits()
    chosen = (np.arange(len(digits.target)) % HELD_OUT_EVERY == 0) == held_out
    pixels = digits.images[chosen, np.newaxis] / FULL_INK
    return Digits(pixels.astype(np.float32), digits.target[chosen].astype(np.int64))
