"""The exporters' environment: PyTorch is large, so it is installed apart and only on demand."""

import shutil
import subprocess
import sys
from pathlib import Path

from bench.zoo.folders import CHECKOUT, EXPORTERS

# conda-forge has CPU builds, whereas pip's torch brings gigabytes of CUDA with it.
CONDA_PACKAGES = ["python=3.11", "pip", "pytorch=*=cpu*", "torchvision=*=cpu*"]
# The rest always come from pip: conda-forge's onnxscript is too old for its torch.
PIP_PACKAGES = [
    "torch",
    "torchvision",
    "transformers",
    "timm",
    "onnx",
    "onnxscript",
    "scikit-learn",
]


def interpreter() -> Path:
    """The environment's Python, installed first if need be."""
    python = EXPORTERS / "bin" / "python"
    finished = EXPORTERS / ".installed"  # absent after an interrupted installation
    if not finished.exists():
        print(f"Installing the exporters in {EXPORTERS}", file=sys.stderr)
        shutil.rmtree(EXPORTERS, ignore_errors=True)
        if shutil.which("micromamba"):
            _run(
                "micromamba", "create", "-y", "-p", EXPORTERS, "-c", "conda-forge", *CONDA_PACKAGES
            )
        else:
            _run(sys.executable, "-m", "venv", EXPORTERS)
        _run(python, "-m", "pip", "install", *PIP_PACKAGES)
        finished.touch()
    return python


def export(name: str, path: Path) -> None:
    """Writes the model that `bench.zoo.pytorch` knows as `name`."""
    _run(interpreter(), "-m", "bench.zoo.pytorch", name, path)


def _run(*command: str | Path) -> None:
    subprocess.run(command, cwd=CHECKOUT, stdout=sys.stderr, check=True)
