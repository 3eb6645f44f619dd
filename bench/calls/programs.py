"""Builds this folder's programs, and returns the commands that run them."""

import subprocess
from pathlib import Path

import onnxjit

HERE = Path(__file__).parent
JAR = HERE.parents[1] / "build" / "java" / f"onnxjit-{onnxjit.__version__}.jar"


def c(source: str, folder: Path) -> list[str | Path]:
    prefix, program = onnxjit.get_prefix(), folder / Path(source).stem
    flags = (f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lonnxjit")
    subprocess.run(["cc", "-O2", HERE / source, *flags, "-o", program], check=True)
    return [program]


def java(source: str | Path, folder: Path, *jars: Path) -> list[str | Path]:
    path = ":".join(map(str, (JAR, *jars, folder)))
    subprocess.run(["javac", "-cp", path, "-d", folder, HERE / source], check=True)
    return ["java", "-cp", path, Path(source).stem]
