"""The packages for aarch64 and s390x, installed and run under qemu."""

import functools
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import onnx

from tests.bindings.programs import output_of
from tests.platforms import guest
from tests.platforms.packages import CACHE, SYSROOTS, wheel

PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
# The last release for NumPy 1, which is Debian's.
ML_DTYPES = "0.5.4"


class Machine(NamedTuple):
    architecture: str
    cpu: str
    """As qemu calls it."""
    page_size: int = 4096

    @property
    def root(self) -> Path:
        return SYSROOTS / self.architecture

    def command(self, program: str | Path, *arguments: str | Path) -> list[str | Path]:
        options = ("-L", self.root, "-cpu", self.cpu, "-p", str(self.page_size))
        return [f"qemu-{self.architecture}", *options, program, *arguments]

    def python(self, *arguments: str | Path) -> list[str | Path]:
        settings = (f"PYTHONPATH={_site(self.architecture).name}", "OPENBLAS_NUM_THREADS=1")
        return ["env", *settings, *self.command(self.root / "usr/bin/python3", *arguments)]

    def java(self, *arguments: str | Path) -> list[str | Path]:
        program = (self.root / "usr/lib/jvm/default-java/bin/java").resolve()
        # With its own path first, the launcher does not start itself again, which qemu cannot.
        libraries = program.parents[1] / "lib"
        path = f"LD_LIBRARY_PATH={libraries}/server:{libraries}"
        return ["env", path, *self.command(program, "-Xint", *arguments)]

    def compiler(self) -> list[str]:
        target = f"--target={self.architecture}-linux-gnu"
        return [os.environ["CC"], target, f"--sysroot={self.root}", "-fuse-ld=lld"]


class Guest:
    """A Python on a Machine, which stays for many models and starts again if one crashes it."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._process: subprocess.Popen[bytes] | None = None

    def run(self, model: onnx.ModelProto | Path, *feeds: Any, **options: Any) -> dict[str, Any]:
        if self._process is None:
            command = self._machine.python(guest.__file__)
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        source = str(model) if isinstance(model, Path) else model.SerializeToString()
        guest.send((source, feeds, options), self._process.stdin)
        if not self._process.stdout.peek(1):
            raise AssertionError(f"the guest ended with {self.close()}")
        reply = guest.receive(self._process.stdout)
        assert "error" not in reply, reply["error"]
        return reply

    def close(self) -> int | None:
        process, self._process = self._process, None
        if process is not None:
            process.communicate()
        return process and process.returncode


@functools.cache
def _site(architecture: str) -> tempfile.TemporaryDirectory[str]:
    """A folder with the wheel and ml_dtypes, which lasts as long as this process."""
    site = tempfile.TemporaryDirectory(prefix="onnxjit-site-")
    package = wheel(f"*_{architecture}")
    _, _, python, _, platform = package.stem.split("-")
    tags = (f"--platform={platform}", f"--python-version={python[2:]}", "--no-deps")
    output_of(*PIP, "install", *tags, "--target", site.name, package)
    Path(site.name, "ml_dtypes").symlink_to(_ml_dtypes(Machine(architecture, "max")))
    return site


def _ml_dtypes(machine: Machine) -> Path:
    """The package, built from its source since it has no wheel for s390x."""
    package = CACHE / f"ml_dtypes-{ML_DTYPES}-{machine.architecture}"
    if package.exists():
        return package
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        source_only = ("--no-binary=ml_dtypes", "--no-deps", "--dest", folder)
        output_of(*PIP, "download", *source_only, f"ml_dtypes=={ML_DTYPES}")
        with tarfile.open(next(Path(folder).glob("*.tar.gz"))) as archive:
            archive.extractall(folder, filter="data")
        source = Path(folder, f"ml_dtypes-{ML_DTYPES}")
        headers = (
            *(source, source / "third_party/eigen"),
            *machine.root.glob("usr/include/python3.*"),
            machine.root / "usr/lib/python3/dist-packages/numpy/core/include",
        )
        output_of(
            *(*machine.compiler(), "--driver-mode=g++", "-std=c++17", "-shared", "-fPIC", "-w"),
            *(f"-I{folder}" for folder in headers),
            *source.glob("ml_dtypes/_src/*.cc"),
            *("-o", source / "ml_dtypes/_ml_dtypes_ext.so"),
        )
        if not package.exists():
            (source / "ml_dtypes").rename(package)
    return package
