"""Runs an unchanged program with onnxjit in the place of ONNX Runtime, or compares the two.

usage: python -m onnxjit.ort SCRIPT [ARGUMENTS]
       python -m onnxjit.ort -m MODULE [ARGUMENTS]
       python -m onnxjit.ort exec COMMAND [ARGUMENTS]
       python -m onnxjit.ort library
       python -m onnxjit.ort compare MODEL [INPUTS] [OPTIONS]

`exec` runs a program in any language. `library` prints the path of our libonnxruntime.so.1.

examples:
  python -m onnxjit.ort transcribe.py talk.wav
  python -m onnxjit.ort exec java -cp onnxruntime.jar:. App
  python -m onnxjit.ort compare model.onnx inputs.npz
"""

import importlib
import os
import runpy
import signal
import sys

from . import _library
from ._install import install, install_in_children, path_without_switch

USAGE_ERROR = 2
CANNOT_RUN = 127


def execute(command: list[str]) -> int:
    install_in_children()
    _library.redirect_in_children()
    _library.warn_if_linked_statically(command[0])
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"onnxjit: error: cannot run '{command[0]}': {error.strerror}", file=sys.stderr)
        return CANNOT_RUN


def switch() -> None:
    # The dynamic linker reads its settings once, so native libraries take a new start.
    if __name__ == "__main__" and _library.redirect_in_children():
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
    install_in_children()
    install()


def main(argv: list[str]) -> int:
    match argv:
        case ["compare", *arguments]:
            sys.path[:] = path_without_switch()
            status: int = importlib.import_module("onnxjit.cli.compare").main(arguments)
            return status
        case ["exec", "--", *command] | ["exec", *command] if command:
            return execute(command)
        case ["library"]:
            print(_library.PATH)
        case ["-h" | "--help"]:
            print(__doc__, end="")
        case ["-m", module, *arguments]:
            switch()
            sys.argv = [module, *arguments]
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *_] if os.path.exists(script):
            sys.argv = argv
            if not getattr(sys.flags, "safe_path", False):
                sys.path[0] = os.path.dirname(os.path.realpath(script))
            switch()
            runpy.run_path(script, run_name="__main__")
        case [script, *_] if not script.startswith("-") and script != "exec":
            print(f"onnxjit: error: there is no script '{script}'", file=sys.stderr)
            return USAGE_ERROR
        case _:
            print(__doc__, end="", file=sys.stderr)
            return USAGE_ERROR
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
