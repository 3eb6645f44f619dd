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


def test_an_output_without_a_buffer_keeps_the_one_it_got(load, x):
    session = load("negate")
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    (kept,), (copied,) = binding.get_outputs(), binding.copy_outputs_to_cpu()
    x *= 2
    session.run_with_iobinding(binding)
    assert_equal([kept.numpy(), copied], [-x, -x / 2])

    binding.bind_output("y")
    x *= 2
    session.run_with_iobinding(binding)
    assert_equal([binding.get_outputs()[0].numpy(), kept.numpy()], [-x, -x / 2])


def test_an_output_without_a_buffer_may_change_its_shape(small_models, x):
    session = onnxjit.ort.InferenceSession(small_models / "negate.onnx")
    binding = session.io_binding()
    binding.bind_output("y")
    for given in (x, x.T, x[:1]):
        binding.bind_cpu_input("x", given)
        session.run_with_iobinding(binding)
        assert_equal(binding.copy_outputs_to_cpu(), [-given])


def test_outputs_before_a_run_are_the_bound_values(ort, load, x):
    binding = load("arithmetic").io_binding()
    binding.bind_ortvalue_output("sum", ort.OrtValue.ortvalue_from_numpy(x))
    binding.bind_output("product")
    total, product = binding.get_outputs()
    assert (total.data_ptr(), product.has_value()) == (x.ctypes.data, False)


def test_a_strided_array_is_copied_as_it_is_bound(load, x):
    session, expected = load("negate"), -x[:, ::2]
    binding = session.io_binding()
    binding.bind_cpu_input("x", x[:, ::2])
    binding.bind_output("y")
    x[:] = 0
    session.run_with_iobinding(binding)
    assert_equal(binding.copy_outputs_to_cpu(), [expected])


def test_failures_are_runtime_errors(load, x):
    session = load("negate")
    binding = session.io_binding()
    with pytest.raises(RuntimeError, match="absent"):
        binding.bind_cpu_input("absent", x)
    binding.bind_cpu_input("x", x.astype(np.float64))
    binding.bind_output("y")
    with pytest.raises(RuntimeError, match="expected"):
        session.run_with_iobinding(binding)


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
