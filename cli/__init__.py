"""Compiles ONNX models for this CPU as it loads them, and runs, inspects and measures them."""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence

import onnxjit

# Each is a module of `commands` with a docstring, EXAMPLES, `execute`, and either `add_arguments`
# or a `parse` of its own.
COMMANDS = (
    "run",
    "generate",
    "compile",
    "inspect",
    "bench",
    "profile",
    "tune",
    "verify",
    "cache",
    "devices",
)


def main(argv: Sequence[str] | None = None) -> int:
    """Carries out a command line, and returns its exit status."""
    return carry_out(_parse(sys.argv[1:] if argv is None else argv))


def carry_out(arguments: argparse.Namespace) -> int:
    """Calls `arguments.execute`, and turns its failure into a message and an exit status.

    The command may leave `arguments.hint`, for a failure that its inputs can have caused.
    """
    try:
        arguments.execute(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # For the flush at exit.
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (onnxjit.Error, OSError, MemoryError) as error:
        is_about_inputs = isinstance(error, (onnxjit.InvalidInput, onnxjit.RunError))
        hint = f" ({arguments.hint})" if is_about_inputs and "hint" in arguments else ""
        print(f"onnxjit: error: {error}{hint}", file=sys.stderr)
        return 1
    return 0


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="onnxjit",
        description=__doc__,
        epilog="example:\n  onnxjit run model.onnx pixels.npy",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"onnxjit {onnxjit.__version__}")
    chooser = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = importlib.import_module(f".commands.{name}", __name__)
        command = chooser.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            epilog="\n  ".join(("examples:", *module.EXAMPLES)),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if hasattr(module, "add_arguments"):
            module.add_arguments(command)
        elif argv and argv[0] == name:
            parsed: argparse.Namespace = module.parse(argv[1:])
            return parsed
        command.set_defaults(execute=module.execute)
    if argv and argv[0] in COMMANDS:
        # Only a parser without sub-commands lets options stand between the model and its inputs.
        return chooser.choices[argv[0]].parse_intermixed_args(argv[1:])
    return parser.parse_args(argv)
