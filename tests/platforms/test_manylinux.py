"""The packages for x86-64, on an old system. `./dev test-dist` makes them first."""

import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from tests.bindings.programs import DIGITS, SAMPLES, output_of
from tests.platforms.packages import (
    DIST,
    JAR,
    LARGEST_WHEEL,
    NAME,
    SYSROOTS,
    assert_same_digit,
    unpack_archive,
    wheel,
)

NUMPY_OF_PYTHON = {"3.10": "1.24", "3.11": "2.0", "3.12": "1.26", "3.13": "2", "3.14": "2"}
# What manylinux_2_28 allows.
NEWEST = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}
WITHOUT_BUILD = {"PYTHONPATH": ""}

OLD_SYSTEM = SYSROOTS / "x86_64" / "x86_64-conda-linux-gnu" / "sysroot"
OLD_LIBSTDCXX = SYSROOTS / "x86_64" / "old" / "lib" / "libstdc++.so.6"
OLD_PATH = f"{OLD_SYSTEM}/lib64:{OLD_LIBSTDCXX.parent}:{SYSROOTS}/x86_64/lib"
# Runs a program with glibc 2.28 and GCC 8's libstdc++.
ON_OLD_SYSTEM = (OLD_SYSTEM / "lib64/ld-linux-x86-64.so.2", "--library-path", OLD_PATH)


def wheel_for(python: str) -> Path:
    tag = f"cp{python.replace('.', '')}"
    return wheel(f"{tag}-{tag}-manylinux_2_28_x86_64")


def unzip(package: Path, folder: Path) -> Path:
    zipfile.ZipFile(package).extractall(folder / package.name)
    return folder / package.name


@pytest.mark.parametrize(("python", "numpy"), NUMPY_OF_PYTHON.items())
def test_wheel(python, numpy, expected, tmp_path):
    assert wheel_for(python).stat().st_size <= LARGEST_WHEEL
    output_of(SYSROOTS / f"python-{python}/bin/python", "-m", "venv", tmp_path, env=WITHOUT_BUILD)
    programs, sample = tmp_path / "bin", SAMPLES / "python" / "read_digit.py"
    packages = ("--only-binary=:all:", wheel_for(python), f"numpy=={numpy}.*")
    output_of(programs / "pip", "install", *packages, env=WITHOUT_BUILD)
    for launcher in ((), ON_OLD_SYSTEM):
        output = output_of(*launcher, programs / "python", sample, DIGITS, env=WITHOUT_BUILD)
        assert_same_digit(output, expected)
    assert "float32[1, 10]" in output_of(programs / "onnxjit", "run", DIGITS, env=WITHOUT_BUILD)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory) -> Path:
    """A folder with the content of every package."""
    folder = tmp_path_factory.mktemp("packages")
    unpack_archive("x86_64", folder)
    jars = (JAR, DIST / f"{NAME.replace('-', '-onnxruntime-')}.jar")
    for package in (*map(wheel_for, NUMPY_OF_PYTHON), *jars):
        unzip(package, folder)
    return folder


def for_x86(folder: Path, pattern: str) -> list[Path]:
    return [
        x for x in folder.rglob(pattern) if "X86-64" in output_of("readelf", "--file-header", x)
    ]


def test_no_library_needs_a_newer_system(unpacked):
    libraries = for_x86(unpacked, "*.so*")
    assert len(libraries) > 50
    for library in libraries:
        needs = output_of("readelf", "--version-info", "--wide", library).partition("needs section")
        for family, version in re.findall(r"Name: (GLIBC|GLIBCXX|CXXABI|GCC)_(\S+)", needs[2]):
            assert tuple(map(int, version.split("."))) <= NEWEST[family], (library, family, version)


def test_every_package_has_the_same_library(unpacked):
    libraries = for_x86(unpacked, "libonnxjit.so")
    notes = [output_of("readelf", "--notes", library) for library in libraries]
    assert len(libraries) == len(NUMPY_OF_PYTHON) + 2
    assert len({re.search(r"Build ID: (\w+)", text)[1] for text in notes}) == 1


def old_compiler() -> list[str]:
    return [
        "cc",
        f"--sysroot={OLD_SYSTEM}",
        f"-B{OLD_SYSTEM}/usr/lib64",
        f"-L{OLD_LIBSTDCXX.parent}",
    ]


def test_the_archive_on_an_old_system(unpacked, expected, tmp_path):
    prefix = unpacked / f"{NAME}-linux-x86_64"
    flags = (f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lonnxjit")
    search = f"-Wl,-rpath-link,{OLD_PATH}"
    output_of(*old_compiler(), SAMPLES / "c/read_digit.c", *flags, search, "-o", tmp_path / "c")
    assert_same_digit(output_of(*ON_OLD_SYSTEM, tmp_path / "c", DIGITS), expected)


def test_zdlc_links_on_an_old_system(unpacked, tmp_path):
    """Its static libraries need no more than the shared ones, and its result runs there."""
    folder = unpacked / wheel_for(f"3.{sys.version_info.minor}").name
    compiler = tmp_path / "bin" / "g++"
    compiler.parent.mkdir()
    words = " ".join([shutil.which("cc"), *old_compiler()[1:]])
    compiler.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    compiler.chmod(0o755)
    environment = {"PYTHONPATH": folder, "PATH": f"{compiler.parent}:/usr/bin"}
    for form in ("--EmitJNI", "--EmitLib"):
        arguments = ("-m", "onnxjit.cli.zdlc", form, "-o", tmp_path / "digits", DIGITS)
        output_of(sys.executable, *arguments, env=environment)
    listing = output_of(*ON_OLD_SYSTEM, "--list", tmp_path / "digits.so")
    assert str(OLD_LIBSTDCXX) in listing

    (library,) = folder.rglob("libOnnxMlirCompiler.a")
    whole = ("-Wl,--whole-archive", library, "-Wl,--no-whole-archive,-z,defs")
    output_of(compiler, "-shared", *whole, "-l:libstdc++.so.6", "-pthread", "-o", tmp_path / "c.so")


def test_the_jar(expected, tmp_path):
    options = ("-cp", JAR, f"-Donnxjit.native.dir={tmp_path}")
    output = output_of("java", *options, SAMPLES / "java/src/main/java/ReadDigit.java", DIGITS)
    assert_same_digit(output, expected)
