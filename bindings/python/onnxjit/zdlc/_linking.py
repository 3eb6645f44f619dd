"""Joins a model's object file with the runtime."""

import shutil
import subprocess
import zipfile
from pathlib import Path

from .._errors import RunError, Unsupported
from .._tools import get_prefix
from ._target import Target

# All else is hidden, so that each library in a process keeps to its own runtime.
_EXPORTS = "{ global: run_main_graph*; om[A-Z]*; OMInstrument*; Java_*; local: *; };"


def link(code: Path, library: Path, target: Target, for_java: bool, has_threads: bool) -> list[str]:
    """Returns the command that it ran."""
    names = ["libcruntime.a", *(["libjniruntime.a"] if for_java else [])]
    program = _find_compiler(target)
    archives = [str(_runtime_file(name, target)) for name in names]
    script = code.with_name("exports.map")
    script.write_text(_EXPORTS)
    command = [
        *(program, "-shared", "-s", "-o", str(library), str(code)),
        *("-Wl,--whole-archive", *archives, "-Wl,--no-whole-archive"),
        *("-Xlinker", f"--version-script={script}"),
        "-Wl,--gc-sections,--as-needed,-Bsymbolic,-z,defs",
        # The pool's threads run the library's code until the process ends.
        *(["-Wl,-z,nodelete"] if has_threads else []),
        *("-l:libstdc++.so.6", "-lm", "-ldl", "-pthread"),
    ]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        raise RunError(f"{program} could not link the library:\n{result.stderr.strip()}")
    return command


def pack_jar(library: Path, jar: Path) -> None:
    shutil.copyfile(_runtime_file("javaruntime.jar", Target("", "")), jar)
    # Weights hardly shrink, and a stored entry unpacks at the speed of the disk.
    with zipfile.ZipFile(jar, "a", strict_timestamps=False) as archive:
        archive.write(library, "libmodel.so")


def _runtime_file(name: str, target: Target) -> Path:
    folder = "" if target.is_host else f"{target.architecture}-linux-gnu"
    path = Path(get_prefix(), "lib", folder, name)
    if not path.exists():
        needs = _package(target) + ("" if name == "libcruntime.a" else " and a JDK")
        raise Unsupported(f"there is no {path}; build onnxjit again with {needs} installed")
    return path


def _package(target: Target) -> str:
    return "g++" if target.is_host else f"g++-{target.architecture.replace('_', '-')}-linux-gnu"


def _find_compiler(target: Target) -> str:
    names = [f"{target.architecture}-linux-gnu-{driver}" for driver in ("g++", "gcc")]
    if target.is_host:
        names = ["g++", "gcc", "c++", "cc", "clang++", "clang", *names]
    for name in names:
        if path := shutil.which(name):
            return path
    raise Unsupported(
        f"linking needs {names[0]}, which is not on the PATH; "
        f"install the package {_package(target)}, or use --EmitObj"
    )
