"""Python environments for packages that are large or conflict. Each is installed on first use."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from bench.zoo.folders import CACHE, CHECKOUT


@dataclass(frozen=True)
class Environment:
    name: str
    packages: tuple[str, ...]
    conda_packages: tuple[str, ...] = ()
    """Installed first, from conda-forge, where there is micromamba."""
    bare_packages: tuple[str, ...] = ()
    """Installed without their dependencies."""

    def interpreter(self) -> Path:
        """The environment's Python, installed first if need be."""
        folder = CACHE / self.name
        python = folder / "bin" / "python"
        finished = folder / ".installed"  # absent after an interrupted installation
        if not finished.exists():
            print(f"Installing {folder}", file=sys.stderr)
            self._create(folder)
            _run(python, "-m", "pip", "install", *self.packages)
            if self.bare_packages:
                _run(python, "-m", "pip", "install", "--no-deps", *self.bare_packages)
            finished.touch()
        return python

    def run_module(self, module: str, *arguments: str | Path) -> None:
        _run(self.interpreter(), "-m", module, *arguments)

    def _create(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        if self.conda_packages and shutil.which("micromamba"):
            _run(
                "micromamba",
                "create",
                "-y",
                "-p",
                folder,
                "-c",
                "conda-forge",
                *self.conda_packages,
            )
        else:
            _run(sys.executable, "-m", "venv", folder)


def _run(*command: str | Path) -> None:
    subprocess.run(command, cwd=CHECKOUT, stdout=sys.stderr, check=True)


PYTORCH = Environment(
    "exporters",
    # conda-forge's onnxscript is too old for its torch.
    packages=("torch", "torchvision", "transformers", "timm", "onnx", "onnxscript", "scikit-learn"),
    # These are CPU builds, whereas pip's torch brings gigabytes of CUDA with it.
    conda_packages=("python=3.11", "pip", "pytorch=*=cpu*", "torchvision=*=cpu*"),
)
TENSORFLOW = Environment("keras-exporters", packages=("tensorflow-cpu", "tf2onnx"))
APPLICATIONS = Environment(
    "applications",
    packages=("onnxruntime==1.32.0", "magika==1.0.3", "piper-tts==1.8.0", "rapidocr==3.10.0"),
    bare_packages=("silero-vad==6.3",),  # For its model: its code needs PyTorch.
)
BUILDER = Environment(
    "builder",
    packages=("torch", "transformers", "onnx", "onnx-ir", "onnxruntime-genai==0.18.0"),
    conda_packages=("python=3.11", "pip", "pytorch=*=cpu*"),
)
# optimum needs an older transformers than the exporters have.
OPTIMUM = Environment(
    "optimum",
    packages=("torch", "torchvision", "optimum-onnx==0.1.0", "onnxruntime==1.32.0", "timm"),
    conda_packages=PYTORCH.conda_packages,
)
