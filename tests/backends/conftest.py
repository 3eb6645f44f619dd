import onnx
import onnxjit
import pytest

from tests.backends.support import cnn


@pytest.fixture(autouse=True)
def process_settings():
    """Leaves the process's settings as it found them."""
    yield
    onnxjit.reset_settings()
    onnxjit.set_log_level("warning")


@pytest.fixture
def cnn_file(tmp_path):
    onnx.save(cnn(), tmp_path / "cnn.onnx")
    return tmp_path / "cnn.onnx"
