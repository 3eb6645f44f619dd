"""Keeps the tests and their subprocesses to this build, and away from the user's files."""

import os
import tempfile
from pathlib import Path

import pytest

from tests.bindings.small_models import write_all


def pytest_configure(config: pytest.Config) -> None:
    cache = tempfile.TemporaryDirectory(prefix="onnxjit-tests-")
    config.add_cleanup(cache.cleanup)
    os.environ["ONNXJIT_CACHE_DIR"] = cache.name
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["PYTHONPATH"] = str(config.rootpath / "build" / "python")


@pytest.fixture(scope="session")
def small_models(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder with the models of `tests.bindings.small_models`."""
    folder = tmp_path_factory.mktemp("models")
    write_all(folder)
    return folder
