"""Keeps the tests and their subprocesses to this build, and away from the user's files."""

import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import onnxjit
import pytest

from tests.bindings.programs import BUILD, ROOT, output_of
from tests.bindings.small_models import write_all


def pytest_configure(config: pytest.Config) -> None:
    # A shell has its background jobs ignore Ctrl-C, which some tests press.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    cache = tempfile.TemporaryDirectory(prefix="onnxjit-tests-")
    config.add_cleanup(cache.cleanup)
    os.environ["ONNXJIT_CACHE_DIR"] = cache.name
    os.environ["POCL_CACHE_DIR"] = os.path.join(cache.name, "pocl")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["PATH"] = f"{BUILD / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    os.environ["PYTHONPATH"] = str(BUILD / "python")
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = os.environ["SPARK_LOCAL_HOSTNAME"] = "127.0.0.1"


@pytest.fixture(scope="session")
def small_models(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder with the models of `tests.bindings.small_models`."""
    folder = tmp_path_factory.mktemp("models")
    write_all(folder)
    return folder


@pytest.fixture(scope="session")
def built_jar(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """This build as a jar, in a fraction of the time that Maven takes to package it."""
    folder = tmp_path_factory.mktemp("jar")
    content = shutil.copytree(BUILD / "java" / "resources", folder / "content")
    output_of("javac", "-d", content, *(ROOT / "bindings/java/src/main").rglob("*.java"))
    jar = folder / f"onnxjit-{onnxjit.__version__}.jar"
    output_of("jar", "--create", "--no-compress", "--file", jar, "-C", content, ".")
    return jar
