"""The model and its options as arguments, straight from the library's table of options."""

import argparse
from typing import Any

import onnxjit

from . import progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="an ONNX file, or a library that `compile` made")
    add_options(parser)


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("session options")
    for option in onnxjit.option_table():
        variable = f" [${option.environment}]" if option.environment else ""
        form: dict[str, Any] = (
            {"action": "append", "metavar": option.value_name}
            if option.value_name
            else {"action": argparse.BooleanOptionalAction}
        )
        explanation = (option.help + variable).replace("%", "%%")
        prefixes = ("--", "--nnpa-") if "placement" in option.name else ("--",)
        flags = (prefix + option.name for prefix in prefixes)
        group.add_argument(*flags, dest=option.name, help=explanation, **form)


def options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The session options, as keywords for `ExecutionSession` and `dump`."""
    names = (option.name for option in onnxjit.option_table())
    return {name.replace("-", "_"): getattr(arguments, name) for name in names}


def unplaced(options: dict[str, Any], backend: str) -> dict[str, Any]:
    """The options of a session that is all on `backend`, and reports nothing of its placement."""
    names = ("load_device_placement_file", "save_device_placement_file", "onnx_op_stats")
    return options | dict.fromkeys((*names, "disabled_ops"), "") | {"backend": backend}


def load(arguments: argparse.Namespace) -> onnxjit.ExecutionSession:
    with progress.compiling(arguments.model):
        return onnxjit.ExecutionSession(arguments.model, **options(arguments))
