"""Tries a range of seeds: ./dev run python -m tests.engine.random_graphs 0 5000"""

import argparse
import sys

from tests.engine.levels import LEVELS

from .generate import generate
from .layers import LAYERS, generate_layer
from .shrink import report


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int, nargs="?", default=1)
    parser.add_argument("--flags", default="", help="for the JIT, as in --flags=--no-winograd")
    parser.add_argument("--layer", choices=LAYERS, help="draw such layers, not whole graphs")
    arguments = parser.parse_args()
    failures = 0
    for tried, seed in enumerate(range(arguments.first, arguments.first + arguments.count), 1):
        flags = f"--mcpu={LEVELS[seed % len(LEVELS)]} {arguments.flags}"
        g = generate_layer(LAYERS[arguments.layer], seed) if arguments.layer else generate(seed)
        if fault := report(g, flags):
            failures += 1
            print(f"seed {seed}: {fault}\n", flush=True)
        if tried % 100 == 0 or tried == arguments.count:
            print(f"{tried - failures} of {tried} graphs agree", flush=True)
    return int(failures > 0)


sys.exit(main())
