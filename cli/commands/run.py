"""Runs a model once, and prints or saves its outputs."""

import argparse
from pathlib import Path

import numpy as np

from .. import inputs, model, report, tensor_files
from ..argument_types import positive_number

EXAMPLES = (
    "onnxjit run model.onnx pixels.npy",
    "onnxjit run model.onnx input_ids=ids.npy attention_mask=mask.pb -o outputs.npz",
    "onnxjit run model.onnx --dim batch:8 --json",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model.add_arguments(parser)
    inputs.add_arguments(parser)
    parser.add_argument(
        "--only", action="append", metavar="NAME", help="an output that is wanted (default: all)"
    )
    parser.add_argument(
        "-o", "--output", type=_output_file, metavar="FILE", help="write a .npz or .json file"
    )
    parser.add_argument(
        "--timeout", type=positive_number, metavar="SECONDS", help="fail if the run takes longer"
    )
    report.add_json_argument(parser)


def execute(arguments: argparse.Namespace) -> None:
    with model.load(arguments) as session:
        feed = inputs.load(arguments, session)
        results = session.run(feed, arguments.only, timeout=arguments.timeout)
    names = arguments.only or [port.name for port in session.outputs]
    outputs = dict(zip(names, results, strict=True))

    if arguments.output:
        _write(arguments.output, outputs)
    if arguments.json:
        print(report.as_json(outputs, indent=None))
    elif not arguments.output:
        print("\n\n".join(_describe(name, value) for name, value in outputs.items()))


def _output_file(text: str) -> Path:
    if tensor_files.extension(text) not in (".npz", ".json"):
        raise argparse.ArgumentTypeError(f"'{text}' must be a name that ends in .npz or .json")
    return Path(text)


def _write(path: Path, outputs: dict[str, object]) -> None:
    if tensor_files.extension(path) == ".npz":
        tensor_files.write_archive(path, outputs)
    else:
        path.write_text(report.as_json(outputs, indent=None) + "\n")


def _describe(name: str, value: object) -> str:
    heading = report.printable(name) + ":"
    if isinstance(value, np.ndarray):
        heading += f" {'string' if value.dtype.kind == 'O' else value.dtype}{list(value.shape)}"
    with np.printoptions(precision=5, threshold=200, linewidth=100):
        return f"{heading}\n{value}"
