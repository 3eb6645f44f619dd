"""Times models on an OpenCL device beside PyTorch with CUDA graphs, from host to host.

Other arguments go to `python -m bench.gpu.measure`; see its --help.
"""

import argparse
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from bench.zoo.environments import PYTORCH, Environment
from bench.zoo.folders import CHECKOUT

CUDA = Environment("cuda", packages=("torch", "onnx"))

# What the measurement needs beside PyTorch and NumPy.
PACKAGES = ("onnx", "protobuf", "ml_dtypes", "typing_extensions")
SOURCES = ("bench/__init__.py", "bench/arguments.py", "bench/report.py", "bench/gpu")


def pack(archive: Path, python: str, wheel: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if wheel is None:
            subprocess.run([CHECKOUT / "dev", "dist", "wheel", "x86_64"], check=True)
            wheels = (CHECKOUT / "dist").glob(f"*-cp{python.replace('.', '')}-*x86_64.whl")
            wheel = max(wheels, key=lambda path: path.stat().st_mtime)
        platforms = [
            wheel.stem.split("-")[-1].split(".")[0],
            "manylinux_2_28_x86_64",
            "manylinux2014_x86_64",
        ]
        subprocess.run(
            [
                *(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"),
                *("--only-binary=:all:", f"--python-version={python}", f"--target={scratch}"),
                *(f"--platform={name}" for name in platforms),
                *(wheel, *PACKAGES),
            ],
            check=True,
        )
        with tarfile.open(archive, "w:gz") as tar:
            tar.add(scratch, "onnxjit-gpu")
            for source in SOURCES:
                tar.add(CHECKOUT / source, f"onnxjit-gpu/{source}")
    print(f"Wrote {archive}. Unpack it, and in onnxjit-gpu run: python -m bench.gpu.measure")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument(
        "--pack",
        type=Path,
        metavar="FILE.tar.gz",
        help="pack this benchmark with a build, for a machine with PyTorch and no network",
    )
    parser.add_argument("--python", default="3.12", help="that machine's Python (default: 3.12)")
    parser.add_argument("--wheel", type=Path, help="the build to pack (default: a new one)")
    arguments, others = parser.parse_known_args()
    if arguments.pack:
        pack(arguments.pack, arguments.python, arguments.wheel)
        return
    python = (CUDA if shutil.which("nvidia-smi") else PYTORCH).interpreter()
    sys.exit(
        subprocess.run(
            [python, "-m", "bench.gpu.measure", *others], cwd=CHECKOUT, check=False
        ).returncode
    )


if __name__ == "__main__":
    main()
