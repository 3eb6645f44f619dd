"""Lists the benchmark suite's cases, and makes their models and inputs."""

import argparse
from pathlib import Path

import numpy as np

from bench.zoo.cases import CASES, GROUPS, Case, select
from bench.zoo.environments import PYTORCH
from bench.zoo.folders import MODELS
from bench.zoo.reference import Reference, depends_on_input


def save_inputs(case: Case, path: Path) -> None:
    np.savez(path, allow_pickle=False, **case.inputs())


def make(case: Case) -> None:
    """Leaves the model and its inputs in the cache, and checks that the pair tests something."""
    model = case.model_file()
    reference = Reference(model)
    first, second = (reference.run(case.inputs(seed)) for seed in (1, 2))
    if not depends_on_input(first, second, case.tolerance):
        raise SystemExit(f"{case.name}: the outputs of {model} hardly depend on its inputs.")
    save_inputs(case, MODELS / f"{case.name}.inputs.npz")
    print(f"{case.name}: {model}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.zoo", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("list", help="print the groups and their cases")
    maker = commands.add_parser("make", help=f"make models and inputs in {MODELS}")
    maker.add_argument("cases", nargs="+", help='cases, groups or "all"')
    inputs = commands.add_parser("inputs", help="write a case's inputs as a .npz file")
    inputs.add_argument("case", choices=CASES, metavar="case")
    inputs.add_argument("file", type=Path)
    commands.add_parser("exporters", help="install the exporters and print their Python's path")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    match arguments.command:
        case "list":
            for group, cases in GROUPS.items():
                print(f"{group}:", *(case.name for case in cases))
        case "make":
            for case in select(arguments.cases):
                make(case)
        case "inputs":
            save_inputs(CASES[arguments.case], arguments.file)
        case "exporters":
            print(PYTORCH.interpreter())


if __name__ == "__main__":
    main()
