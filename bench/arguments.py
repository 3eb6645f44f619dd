"""The parts of the command line that the benchmarks share."""

import argparse
from pathlib import Path


def parser_for(module: str, description: str | None, cases: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    parser.add_argument(
        "cases",
        nargs="*",
        default=cases,
        help=f'cases, groups or "all" (default: {" ".join(cases)})',
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    return parser


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected at least 1, got {text}")
    return int(text)


def counts(text: str) -> list[int]:
    return [count(part) for part in text.split(",")]
