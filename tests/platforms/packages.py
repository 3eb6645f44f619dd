"""The packages that `./dev dist` has made, and the sysroots that it made them with."""

import os
import tarfile
from pathlib import Path

import onnxjit

from tests.bindings.programs import ROOT

DIST = Path(os.environ.get("DIST_DIR", ROOT / "dist"))
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "onnxjit-dev"
SYSROOTS = CACHE / "sysroots"
NAME = f"onnxjit-{onnxjit.__version__}"
JAR = DIST / f"{NAME}.jar"
LARGEST_WHEEL = 30_000_000


def wheel(tags: str) -> Path:
    (path,) = DIST.glob(f"{NAME}-{tags}.whl")
    return path


def unpack_archive(architecture: str, folder: Path) -> Path:
    """The prefix of the C archive."""
    name = f"{NAME}-linux-{architecture}"
    with tarfile.open(DIST / f"{name}.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder / name


def assert_same_digit(output: str, expected: str) -> None:
    """Compares what two samples print. Other CPUs round differently."""
    pairs = list(zip(output.splitlines(), expected.splitlines(), strict=True))
    assert len(pairs) == 10
    for line, expected_line in pairs:
        assert abs(float(line.split()[1]) - float(expected_line.split()[1])) < 1e-5
