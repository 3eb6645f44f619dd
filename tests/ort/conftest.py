"""A test that takes `ort` or `load` runs on ONNX Runtime too, which vouches for what it expects."""

import onnxjit.ort
import onnxruntime
import pytest

from tests.bindings.small_models import parse


@pytest.fixture(params=[onnxjit.ort, onnxruntime], ids=["onnxjit", "onnxruntime"])
def ort(request):
    return request.param


@pytest.fixture
def load(ort):
    def load_small_model(name, *arguments, **keywords):
        return ort.InferenceSession(parse(name).SerializeToString(), *arguments, **keywords)

    return load_small_model
