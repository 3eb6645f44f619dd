"""Tries a range of seeds: ./dev run python -m tests.engine.random_graphs 0 5000"""

import argparse
import sys
from functools import partial

from tests.engine.levels import LEVELS

from .generate import generate
from .layers import LAYERS, generate_layer
from .shrink import reports

BATCH = 100


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int, nargs="?", default=1)
    parser.add_argument("--flags", default="", help="for the JIT, as in --flags=--mcpu=x86-64")
    parser.add_argument("--layer", choices=LAYERS, help="draw such layers, not whole graphs")
    arguments = parser.parse_args()
    failures = 0
    draw = partial(generate_layer, LAYERS[arguments.layer]) if arguments.layer else generate
    seeds = range(arguments.first, arguments.first + arguments.count)
    for start in range(0, len(seeds), BATCH):
        trials = {
            seed: (draw(seed), f"--mcpu={LEVELS[seed % len(LEVELS)]} {arguments.flags}")
            for seed in seeds[start : start + BATCH]
        }
        for report in reports(trials):
            failures += 1
            print(report, end="\n\n")
        tried = start + len(trials)
        print(f"{tried - failures} of {tried} graphs agree", flush=True)
    return int(failures > 0)


sys.exit(main())
