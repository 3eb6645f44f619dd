"""Runs libraries on emulated CPUs."""

import io
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import helper

from tests.bindings.programs import output_of
from tests.zdlc.support import CLIENTS, RUNTIME


class Failure(Exception):
    """A run returned NULL. The arguments are errno and what was printed."""


class Machine(NamedTuple):
    architecture: str
    cpu: str
    """As qemu calls it."""

    def run(self, library: Path, inputs: list[np.ndarray], folder: Path) -> list[np.ndarray]:
        """The program that loads the library is kept in `folder`."""
        triple = f"{self.architecture}-linux-gnu"
        runner, outputs = folder / f"runner-{triple}", library.with_suffix(".outputs")
        if not runner.exists():
            output_of(
                f"{triple}-gcc", "-I", RUNTIME / "include", CLIENTS / "runner.c", "-o", runner
            )
        emulator = (f"qemu-{self.architecture}", "-L", f"/usr/{triple}", "-cpu", self.cpu)
        command = (*emulator, runner, library, outputs)
        result = subprocess.run(command, input=self._pack(inputs), capture_output=True)
        if result.returncode != 0:
            raise Failure(result.returncode, (result.stdout + result.stderr).decode())
        return self._unpack(io.BytesIO(outputs.read_bytes()))

    def _ordered(self, array: np.ndarray) -> np.ndarray:
        return array.byteswap() if self.architecture == "s390x" else array

    def _pack(self, arrays: list[np.ndarray]) -> bytes:
        parts = [np.array([len(arrays)])]
        for x in arrays:
            parts += [np.array([helper.np_dtype_to_tensor_dtype(x.dtype), x.ndim, *x.shape]), x]
        return b"".join(self._ordered(part).tobytes() for part in parts)

    def _unpack(self, stream: io.BytesIO) -> list[np.ndarray]:
        def take(count: int, dtype: np.dtype | type = np.int64) -> np.ndarray:
            return self._ordered(
                np.frombuffer(stream.read(count * np.dtype(dtype).itemsize), dtype)
            )

        def take_tensor() -> np.ndarray:
            number, rank = take(2)
            shape = take(rank)
            return take(shape.prod(), helper.tensor_dtype_to_np_dtype(number)).reshape(shape)

        return [take_tensor() for _ in range(take(1)[0])]
