"""Running other programs from tests."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ONNXJIT_TEST_BUILD", ROOT / "build"))
SAMPLES = ROOT / "samples"
DIGITS = SAMPLES / "digits" / "digits.onnx"


def output_of(
    *command: str | Path, cwd: Path | None = None, env: Mapping[str, str | Path] | None = None
) -> str:
    """The standard output of a command that must succeed. `env` adds to the environment."""
    result = subprocess.run(
        command, cwd=cwd, env={**os.environ, **(env or {})}, capture_output=True, text=True
    )
    assert result.returncode == 0, f"{command} failed:\n{result.stdout}\n{result.stderr}"
    return result.stdout


def build_client(source: Path, prefix: str | Path, program: Path, *options: str) -> Path:
    """Compiles a C or C++ program against the onnxjit that is installed under `prefix`."""
    compiler = ("cc", "-std=c99") if source.suffix == ".c" else ("c++", "-std=c++17")
    flags = (f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lonnxjit")
    output_of(*compiler, source, *flags, *options, "-o", program)
    return program


def exported_symbols(library: Path) -> set[str]:
    listing = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", library)
    return set(listing.split())
