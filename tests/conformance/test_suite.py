"""ONNX's backend suite. `-k "softmax and interpreter"` picks by case, back end and form."""

import zlib
from typing import Any

import numpy as np
import onnx
import onnxjit
import pytest
from onnx import numpy_helper

from tests.conformance import cases
from tests.operators.support import BACKENDS, assert_same, in_form, run


def parameters() -> list[Any]:
    """Every case as it is, and in the other forms a fixed tenth unless the run is full."""
    return [
        pytest.param(
            name,
            form,
            marks=pytest.mark.full
            if form != "inputs" and zlib.crc32(f"{name} {form}".encode()) % 10
            else (),
        )
        for name in cases.names()
        for form in ("inputs", "symbolic", "weights")
    ]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("name", "form"), parameters())
def test_case(name: str, form: str, backend: str) -> None:
    case = cases.load(name)
    for inputs, outputs in case.data_sets:
        feed = dict(zip((port.name for port in case.model.graph.input), inputs, strict=False))
        case.assert_outputs(run(*in_form(case.model, feed, form), backend), outputs)


@pytest.mark.full
@pytest.mark.parametrize("name", cases.names())
def test_case_on_opencl(name: str, caplog: pytest.LogCaptureFixture) -> None:
    test_case(name, "inputs", "opencl")
    assert "falls back" not in caplog.text


def test_no_other_case_is_left_out() -> None:
    assert len(cases.names()) == 2196


@pytest.mark.full
@pytest.mark.parametrize("name", sorted(path.stem for path in cases.DATA.glob("light/*.onnx")))
def test_light_model(name: str) -> None:
    folder = cases.DATA / "light"
    with onnxjit.ExecutionSession(folder / f"{name}.onnx", backend="cpu", cache=False) as session:
        (port,) = session.inputs
        size = np.prod(port.shape)
        (actual,) = session.run((np.arange(size) / size).reshape(port.shape).astype(np.float32))
    expected = numpy_helper.to_array(onnx.load_tensor(folder / f"{name}_output_0.pb"))
    assert_same(actual, expected, rtol=2e-3 if "densenet" in name else 1e-3, atol=1e-7)
