"""`OrtValue` and `IOBinding`."""

import numpy as np
import onnxjit.ort
import pytest
from numpy.testing import assert_equal
from onnx import TensorProto


@pytest.fixture
def x():
    return np.float32([[1, 2, 3], [4, 5, 6]])


def test_a_value_shares_its_array(ort, x):
    value = ort.OrtValue.ortvalue_from_numpy(x, "cpu", 0)
    assert (value.shape(), value.data_type(), value.device_name()) == (
        [2, 3],
        "tensor(float)",
        "cpu",
    )
    assert (value.data_ptr(), value.tensor_size_in_bytes()) == (x.ctypes.data, x.nbytes)
    assert (value.is_tensor(), value.has_value(), value.is_tensor_sequence()) == (True, True, False)
    value.update_inplace(np.ones_like(x))
    assert x.sum() == value.numpy().sum() == np.asarray(value).sum() == 6


def test_running_with_values(ort, load, x):
    session, feed = load("negate"), {"x": ort.OrtValue.ortvalue_from_numpy(x)}
    assert_equal(session.run(None, feed), [-x])
    (y,) = session.run_with_ort_values(["y"], feed)
    assert_equal(session.run_with_ort_values(None, {"x": y})[0].numpy(), x)


def test_outputs_come_in_the_order_of_binding(ort, load, x):
    session = load("arithmetic")
    binding = session.io_binding()
    binding.bind_cpu_input("a", x)
    binding.bind_ortvalue_input("b", ort.OrtValue.ortvalue_from_numpy(x))
    binding.bind_output("product")
    total = ort.OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32)
    binding.bind_ortvalue_output("sum", total)
    session.run_with_iobinding(binding)
    assert_equal(binding.copy_outputs_to_cpu(), [x * x, x + x])
    assert_equal(total.numpy(), x + x)
    assert binding.get_outputs()[1].data_ptr() == total.data_ptr()


@pytest.mark.parametrize("in_place", [False, True])
def test_addresses_are_read_anew_by_each_run(load, x, in_place):
    session = load("negate")
    binding = session.io_binding()
    y = x if in_place else np.empty_like(x)
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, TensorProto.FLOAT, y.shape, y.ctypes.data)
    for _ in range(2):
        x += 10
        expected = -x
        session.run_with_iobinding(binding)
        assert_equal(y, expected)


def test_a_run_needs_a_bound_output(load, x):
    session = load("negate")
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y")
    binding.clear_binding_outputs()
    with pytest.raises(RuntimeError, match="At least one output"):
        session.run_with_iobinding(binding)


def test_other_devices_and_null_addresses_are_refused(x):
    with pytest.raises(onnxjit.ort.errors.NotImplemented, match="cuda"):
        onnxjit.ort.OrtValue.ortvalue_from_numpy(x, "cuda", 0)
    with pytest.raises(ValueError, match="address 0x0"):
        onnxjit.ort.IOBinding(None).bind_input("x", "cpu", 0, np.float32, [2], 0)
