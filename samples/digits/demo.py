"""Reads handwritten digits with a small CNN, which onnxjit compiles for this CPU as it loads."""

import statistics
import time
import timeit

import digits
import numpy as np
import onnxjit
from numpy.typing import NDArray

SHADES = " .:+#@"
CELL_WIDTH = 16  # two characters a pixel, which makes them about square
SHOWN = 4


def card(image: NDArray[np.float32], probabilities: NDArray[np.float32], label: int) -> list[str]:
    """The lines of a digit's picture, with the prediction and the truth below it."""
    levels = np.rint(image * (len(SHADES) - 1)).astype(int)
    picture = ["".join(2 * SHADES[level] for level in row) for row in levels]
    prediction = f"read {probabilities.argmax()} ({probabilities.max():.1%})"
    return [line.center(CELL_WIDTH) for line in (*picture, "", prediction, f"truly {label}")]


def median_seconds(session: onnxjit.ExecutionSession, pixels: NDArray[np.float32]) -> float:
    feed = {"pixels": pixels}
    return statistics.median(timeit.repeat(lambda: session.run(feed), number=1, repeat=200))


def main() -> None:
    pixels, labels = digits.load(held_out=True)

    start = time.perf_counter()
    with onnxjit.ExecutionSession(digits.MODEL) as session:
        load = time.perf_counter() - start
        (probabilities,) = session.run({"pixels": pixels})
        one = median_seconds(session, pixels[:1])
        whole = median_seconds(session, pixels)
        stats = session.stats
        source = (
            "from the cache" if stats.cache_hit else f"{stats.kernels_compiled} kernels compiled"
        )

    cards = map(card, pixels[:SHOWN, 0], probabilities, labels)
    for lines in zip(*cards, strict=True):
        print("   ".join(lines).rstrip())

    right = np.count_nonzero(probabilities.argmax(axis=1) == labels)
    count = len(labels)
    print()
    print(f"Accuracy  {right / count:.1%} ({right} of {count} digits that training never saw)")
    print(f"Load      {load * 1e3:.1f} ms ({source})")
    print(f"Latency   {one * 1e6:.1f} us for one digit, {whole * 1e3:.2f} ms for all {count}")


if __name__ == "__main__":
    main()
