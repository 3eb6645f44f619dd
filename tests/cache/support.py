"""Models whose right answers are known, and ways to load them here and in other processes."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxjit
from numpy.testing import assert_array_equal
from onnx import numpy_helper

SMALL = 8
LARGE = 640  # Its weights pass the size from which files are mapped, indexed and copied.

_TEXT = """
<ir_version: 10, opset_import: ["": 21]>
layer (float[rows, {width}] x, float[{bias_rows}, {width}] bias) => (float[rows, {width}] y) {{
    product = MatMul(x, weight)
    y = Add(product, bias)
}}"""


@dataclass
class Layer:
    """`x @ weight + bias` in whole numbers. A bias of one row needs a variant if `shares_rows`."""

    path: Path
    weight: np.ndarray
    shares_rows: bool = False
    external: bool = False

    @classmethod
    def write(cls, path, width=SMALL, seed=0, **traits):
        weight = np.random.default_rng(seed).integers(1, 9, (width, width)).astype(np.float32)
        layer = cls(path, weight, **traits)
        layer.save()
        return layer

    def save(self):
        bias_rows = "rows" if self.shares_rows else "1"
        model = onnx.parser.parse_model(_TEXT.format(width=len(self.weight), bias_rows=bias_rows))
        tensor = numpy_helper.from_array(self.weight, "weight")
        if self.external:
            (self.path.parent / "weight.bin").write_bytes(tensor.raw_data)
            onnx.external_data_helper.set_external_data(tensor, "weight.bin")
            tensor.ClearField("raw_data")
        model.graph.initializer.append(tensor)
        self.path.write_bytes(model.SerializeToString())

    def check(self, session, rows=1):
        x = np.ones((rows, len(self.weight)), np.float32)
        assert_array_equal(session.run([x, x[:1]])[0], x @ self.weight + 1)

    def load(self, **options):
        session = onnxjit.ExecutionSession(self.path, **options)
        self.check(session)
        return session

    def hits(self, **options):
        return self.load(**options).stats.cache_hit

    def start(self, prelude="", launcher=(), env=None):
        """Loads and checks the model in another process, which prints whether that was a hit."""
        script = f"""
import numpy, onnxjit, os
{prelude}
session = onnxjit.ExecutionSession({str(self.path)!r})
x = numpy.ones((1, {len(self.weight)}), "f")
assert session.run([x, x])[0].sum(dtype="d") == {self.weight.sum(dtype="d") + len(self.weight)}
print(session.stats.cache_hit)
"""
        command = [*launcher, sys.executable, "-c", script]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, env=os.environ | (env or {}), **pipes)


def finish(process):
    """Whether the load was a hit, and what it wrote to standard error."""
    output, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    return output == "True\n", errors


def files(folder, kind="entry"):
    return sorted(folder.rglob(f"*.oj{kind}"))


def let_files_settle():
    """The index has no use for a file that has only just changed."""
    time.sleep(0.03)


def flip_byte(path, offset):
    """Edits a file in place, and hides that as well as can be."""
    before = path.stat()
    path.chmod(0o600)
    with path.open("r+b") as file:
        file.seek(offset % before.st_size)
        (byte,) = file.read(1)
        file.seek(-1, os.SEEK_CUR)
        file.write(bytes([byte ^ 0x40]))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
