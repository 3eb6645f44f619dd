"""Fetches the clients' packages, into a cache outside the checkout."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path

CACHE = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache") / "onnxjit-dev" / "clients"
# Several of the clients report their use, or download a library, unless they are told not to.
QUIET = {"ORT_DISABLE_TELEMETRY": "1", "OPT_OUT_TRACKING": "true", "DJL_OFFLINE": "true"}
MAVEN = ("mvn", "--batch-mode", "--quiet")


def output_of(*command: str | Path, cwd: Path | None = None, **variables: str | Path) -> str:
    environment = os.environ | QUIET | {name: str(value) for name, value in variables.items()}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(f"{command} failed:\n{result.stdout}\n{result.stderr}")
    return result.stdout


def made(key: str, make: Callable[[Path], object]) -> Path:
    """The folder that `make` fills, the first time that anybody asks for `key`."""
    folder = CACHE / hashlib.sha256(key.encode()).hexdigest()[:16]
    CACHE.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "finished").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            (folder / "finished").touch()
    return folder


def real_library() -> Path:
    """That of the Python package, under the name that the linker looks for."""
    package = distribution("onnxruntime")
    file = Path(str(package.locate_file(f"onnxruntime/capi/libonnxruntime.so.{package.version}")))
    name = "libonnxruntime.so.1"
    return made(str(file), lambda folder: (folder / name).symlink_to(file)) / name


def headers() -> Path:
    """The folder of onnxruntime_c_api.h and onnxruntime_cxx_api.h."""
    package = "onnxruntime-cpp=1.24.2=*cpu"
    create = ("micromamba", "create", "--yes", "--no-deps", "--channel", "conda-forge", package)
    folder = made(package, lambda folder: output_of(*create, "--prefix", folder / "prefix"))
    return folder / "prefix/include/onnxruntime/core/session"


def write_pom(folder: Path, *dependencies: str) -> None:
    entries = "".join(
        "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
        "</dependency>".format(*dependency.split(":"))
        for dependency in dependencies
    )
    (folder / "pom.xml").write_text(
        "<project><modelVersion>4.0.0</modelVersion><groupId>org.example</groupId>"
        f"<artifactId>client</artifactId><version>1</version><dependencies>{entries}</dependencies>"
        "</project>"
    )


def resolve(folder: Path, *dependencies: str) -> str:
    """The class path that Maven gives a project in `folder` with these dependencies."""
    write_pom(folder, *dependencies)
    goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
    repository = f"-Dmaven.repo.local={CACHE.parent / 'maven'}"
    output_of(*MAVEN, repository, goal, "-Dmdep.outputFile=classpath", cwd=folder)
    return (folder / "classpath").read_text()


def class_path(*dependencies: str) -> str:
    folder = made(" ".join(dependencies), lambda folder: resolve(folder, *dependencies))
    return (folder / "classpath").read_text()


def python_package(requirement: str) -> Path:
    """A folder for PYTHONPATH."""
    install = (sys.executable, "-m", "pip", "install", "--no-deps", requirement, "--target")
    return made(f"{requirement} {sys.version}", lambda folder: output_of(*install, folder))
