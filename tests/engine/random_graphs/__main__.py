"""Tries a range of seeds: ./dev run python -m tests.engine.random_graphs 0 20000 --jobs 2"""

import argparse
import multiprocessing
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from .layers import LAYERS
from .shrink import describe, save, shrink
from .trials import draw, outcomes

BATCH = 100
PROGRESS_EVERY = 1000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int, nargs="?", default=1)
    parser.add_argument("--jobs", type=int, default=1, help="how many processes to use")
    parser.add_argument("--flags", default="", help="for the JIT, as in --flags=--mcpu=x86-64")
    parser.add_argument("--layer", choices=LAYERS, help="draw only such layers")
    parser.add_argument("--shrink", action="store_true", help="print a small model for each fault")
    parser.add_argument("--save", type=Path, help="a folder for each failing model and its inputs")
    return parser.parse_args()


def try_batch(arguments: argparse.Namespace, seeds: range) -> tuple[list[str], Counter[str]]:
    """A report for each seed that fails, and the counts of those that agree."""
    trial_of = partial(draw, layer=arguments.layer, flags=arguments.flags)
    reports, counts = [], Counter(graphs=len(seeds))
    for seed, outcome in zip(seeds, outcomes(trial_of, seeds), strict=True):
        counts += outcome.counts
        if outcome.fault is None:
            counts["agreed"] += 1
            continue
        trial, text = trial_of(seed), " ".join(outcome.fault.split())[:200]
        if arguments.shrink:
            trial, fault = shrink(trial, outcome.fault)
            text = describe(trial, fault) + "\n"
        if arguments.save:
            save(trial.graph, arguments.save / str(seed))
        reports.append(f"seed {seed}: {text}")
    return reports, counts


def summary(counts: Counter[str]) -> str:
    return (
        f"{counts['agreed']} of {counts['graphs']} graphs agree. "
        f"ONNX Runtime took {counts['runs_with_peer']} of their {counts['runs']} runs, and "
        f"{counts['narrow_outputs']} of their {counts['outputs']} outputs were held to within 1%"
    )


def main() -> int:
    arguments = parse_arguments()
    seeds = range(arguments.first, arguments.first + arguments.count)
    batches = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
    total: Counter[str] = Counter()
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("fork")) as pool:
        for reports, counts in pool.map(partial(try_batch, arguments), batches):
            total += counts
            if total["graphs"] % PROGRESS_EVERY == 0 or total["graphs"] == len(seeds):
                reports.append(summary(total))
            for report in reports:
                print(report, flush=True)
    return int(total["agreed"] < total["graphs"])


sys.exit(main())
