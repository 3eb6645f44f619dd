"""Runs a script with spy.c between onnxjit and the OpenCL driver."""

import ctypes
import os
import subprocess
from pathlib import Path

from tests.backends.support import in_new_process


class Spy:
    """In such a script, `spy` is one of these, whose attributes are the layer's variables."""

    def _variable(self, name):
        kind = ctypes.c_int64 if name == "allocated" else ctypes.c_int
        return kind.in_dll(ctypes.CDLL(os.environ["OPENCL_LAYERS"]), name)

    def __getattr__(self, name):
        return self._variable(name).value

    def __setattr__(self, name, value):
        self._variable(name).value = value


def spied_on(script: str, folder: Path, *arguments: object, **variables: str) -> tuple[str, str]:
    layer = folder / "spy.so"
    source = Path(__file__).with_name("spy.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-w", source, "-o", layer], check=True)
    start = "import numpy as np\nfrom tests.backends.spying import Spy\nspy = Spy()\n"
    return in_new_process(start + script, *arguments, OPENCL_LAYERS=str(layer), **variables)
