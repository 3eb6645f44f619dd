"""`onnxjit compile` under the names of IBM zDLC and onnx-mlir."""

import sys
from collections.abc import Sequence

from . import carry_out
from .commands import compile as command


def main(argv: Sequence[str] | None = None) -> int:
    """Carries out a command line, and returns its exit status."""
    try:
        arguments = command.parse(sys.argv[1:] if argv is None else argv, "zdlc")
    except SystemExit as stop:
        return 1 if stop.code else 0  # Theirs has no status of its own for a wrong command line.
    return carry_out(arguments)


if __name__ == "__main__":
    sys.exit(main())
