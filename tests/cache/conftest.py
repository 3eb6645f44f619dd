import onnxjit
import pytest

from tests.cache.support import LARGE, Layer


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test has a cache of its own, which does not exist yet."""
    monkeypatch.setenv("ONNXJIT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def small(tmp_path):
    return Layer.write(tmp_path / "small.onnx")


@pytest.fixture
def large(tmp_path):
    return Layer.write(tmp_path / "large.onnx", LARGE)


@pytest.fixture
def debug_log(capfd):
    """Returns what has been logged since it was last called."""
    onnxjit.set_log_level("debug")
    yield lambda: capfd.readouterr().err
    onnxjit.set_log_level("warning")
