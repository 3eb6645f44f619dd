"""The inputs that modules take, by the names of their parameters, and the feeds made of them."""

import zlib
from dataclasses import dataclass

import numpy as np

Feed = dict[str, np.ndarray]


@dataclass(frozen=True)
class Input:
    shape: tuple[int | str, ...]
    """A letter is a size that a dynamic export leaves open."""
    dtype: str = "float32"
    low: int = -2
    high: int | str = 2

    @property
    def dynamic_axes(self) -> dict[int, str]:
        return {axis: size for axis, size in enumerate(self.shape) if isinstance(size, str)}


INPUTS = {
    "x": Input(("N", 6)),
    "y": Input(("N", 6)),
    "v": Input(("T",)),
    "seq": Input(("N", "T", 8)),
    "wave": Input(("N", 4, "T")),
    "image": Input(("N", 4, "H", "W")),
    "pixels": Input(("N", "H", "W", 4)),
    "volume": Input(("N", 2, 4, "H", "W")),
    "squares": Input(("N", 3, 3)),
    "grid": Input(("N", 3, 5, 2)),
    "boxes": Input(("T", 4), low=0, high=4),
    "mask": Input(("N", 6), "bool"),
    "a": Input(("N", 6), "int64", -9, 10),
    "columns": Input(("N", 6), "int64", 0, 6),
    "rows": Input(("T",), "int64", 0, "N"),
    "n": Input((), "int64", 0, 5),
    "words": Input(("N", 2), "object"),
    "text": Input(("N",), "object"),
}

USUAL_SIZES = {"N": 3, "T": 7, "H": 10, "W": 12}
OTHER_SIZES = {
    "other sizes": {"N": 5, "T": 11, "H": 15, "W": 9},
    "sizes of 1": {"N": 1, "T": 1, "H": 1, "W": 1},
    "no rows": USUAL_SIZES | {"N": 0},
}
ODD_VALUES = {
    "ties and zeros": [0.0, 0.0, -0.0, 0.5, 1.0, -1.0, 1.5, -2.5],
    "large values": [0.25, -3.0, 30.0, -30.0, 100.0, -100.0],
    "not finite": [np.nan, np.inf, -np.inf, *np.linspace(-2, 2, 29)],
}
# Frameworks crash on positions that are not finite.
POSITIONS = ("boxes", "grid")
WORDS = ["The", "cat", "dog,", "sat", "a", "on", "Mat.", "café", "12", ""]


def draw(name: str, sizes: dict[str, int], label: str = "") -> np.ndarray:
    """The input `name`, which depends on the arguments alone."""
    port = INPUTS[name]
    generator = np.random.default_rng(zlib.crc32(f"{name} {label}".encode()))
    shape = [sizes.get(size, size) for size in port.shape]
    high = max(sizes.get(port.high, port.high), 1)
    if name == "text":
        return np.array([" ".join(row) for row in generator.choice(WORDS, [*shape, 5])], object)
    if name == "words":
        values = generator.choice(WORDS, shape)
    elif port.dtype == "bool":
        values = generator.random(shape) < 0.5
    elif port.dtype == "int64":
        values = generator.integers(port.low, high, shape)
    elif label in ODD_VALUES and (label != "not finite" or name not in POSITIONS):
        values = generator.choice(ODD_VALUES[label], shape)
    else:
        values = generator.uniform(port.low, high, shape)
    return np.asarray(values, port.dtype)


def feeds(names: list[str], dynamic: bool) -> dict[str, Feed]:
    """Feeds by their labels. The one called "usual" is the exporter's example."""
    sizes = dict.fromkeys(["usual", *ODD_VALUES], USUAL_SIZES) | (OTHER_SIZES if dynamic else {})
    return {label: {name: draw(name, sizes[label], label) for name in names} for label in sizes}


def weights(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)
