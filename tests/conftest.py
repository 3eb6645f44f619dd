"""Keeps the tests and their subprocesses to this build, and away from the user's files."""

import os
import tempfile

import pytest


def pytest_configure(config: pytest.Config) -> None:
    cache = tempfile.TemporaryDirectory(prefix="onnxjit-tests-")
    config.add_cleanup(cache.cleanup)
    os.environ["ONNXJIT_CACHE_DIR"] = cache.name
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["PYTHONPATH"] = str(config.rootpath / "build" / "python")
