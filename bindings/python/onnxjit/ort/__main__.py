"""Runs an unchanged program with onnxjit in the place of ONNX Runtime, or compares the two.

usage: python -m onnxjit.ort SCRIPT [ARGUMENTS]
       python -m onnxjit.ort -m MODULE [ARGUMENTS]
       python -m onnxjit.ort compare MODEL [INPUTS] [OPTIONS]

examples:
  python -m onnxjit.ort transcribe.py talk.wav
  python -m onnxjit.ort compare model.onnx inputs.npz
"""

import importlib
import os
import runpy
import sys

from ._install import install, install_in_children, path_without_switch

USAGE_ERROR = 2


def main(argv: list[str]) -> int:
    match argv:
        case ["compare", *arguments]:
            sys.path[:] = path_without_switch()
            status: int = importlib.import_module("onnxjit.cli.compare").main(arguments)
            return status
        case ["-h" | "--help"]:
            print(__doc__, end="")
        case ["-m", module, *arguments]:
            install_in_children()
            install()
            sys.argv = [module, *arguments]
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *_] if os.path.exists(script):
            sys.argv = argv
            if not getattr(sys.flags, "safe_path", False):
                sys.path[0] = os.path.dirname(os.path.realpath(script))
            install_in_children()
            install()
            runpy.run_path(script, run_name="__main__")
        case [script, *_] if not script.startswith("-"):
            print(f"onnxjit: error: there is no script '{script}'", file=sys.stderr)
            return USAGE_ERROR
        case _:
            print(__doc__, end="", file=sys.stderr)
            return USAGE_ERROR
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
