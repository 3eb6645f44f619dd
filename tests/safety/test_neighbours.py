"""Libraries with an LLVM, an ONNX, a protobuf or a thread pool of their own, in one process."""

import sys

import pytest

from bench.zoo.environments import Environment
from tests.bindings.programs import DIGITS, output_of

# As pip installs them, which takes gigabytes.
LARGE = Environment("neighbours", ("numba", "torch"))

OURS = """
import onnxjit
session = onnxjit.ExecutionSession(sys.argv[1], cache=False)
print("onnxjit", session.run(np.zeros((1, 1, 8, 8), np.float32))[0].sum().round(3))
"""

# Each makes its library do its work, and prints 1.0.
NEIGHBOURS = {
    "onnx": """
import onnx
onnx.checker.check_model(sys.argv[1], full_check=True)
print("onnx", float(onnx.defs.has("Conv")))
""",
    "onnxruntime": """
import onnxruntime
feed = {"pixels": np.zeros((1, 1, 8, 8), np.float32)}
print("onnxruntime", onnxruntime.InferenceSession(sys.argv[1]).run(None, feed)[0].sum().round(3))
""",
    "numba": """
import numba
print("numba", numba.njit(lambda x: x * x)(1.0))
""",
    "torch": """
import torch
print("torch", (torch.eye(200) @ torch.eye(200))[7, 7].item())
""",
}


@pytest.mark.xdist_group("neighbours")
@pytest.mark.parametrize("ours_first", [True, False])
@pytest.mark.parametrize(
    "name",
    ["onnx", "onnxruntime", *(pytest.param(n, marks=pytest.mark.full) for n in LARGE.packages)],
)
def test_works_in_either_order(name, ours_first):
    python = LARGE.interpreter() if name in LARGE.packages else sys.executable
    parts = [("onnxjit", OURS), (name, NEIGHBOURS[name])][:: 1 if ours_first else -1] * 2
    script = "import sys, numpy as np" + "".join(code for _, code in parts)
    expected = "".join(f"{library} 1.0\n" for library, _ in parts)
    assert output_of(python, "-c", script, DIGITS) == expected
