"""What Python may feed, and what it gets back."""

import array
import gc
import re
from collections import UserDict

import numpy as np
import onnxjit
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper

from tests.bindings.programs import output_of
from tests.bindings.small_models import ELEMENT_TYPES, identity, parse
from tests.operators.support import text_model
from tests.safety.test_neighbours import LARGE

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def load(name: str) -> onnxjit.ExecutionSession:
    return onnxjit.ExecutionSession(parse(name))


def echo(element_type: int, value: object) -> np.ndarray:
    return onnxjit.ExecutionSession(identity(element_type)).run({"x": value})[0]


class OnlyDLPack:
    def __dlpack__(self, **options):
        return X.__dlpack__(**options)

    def __dlpack_device__(self):
        return X.__dlpack_device__()


def unaligned(values: np.ndarray) -> np.ndarray:
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


@pytest.mark.parametrize(
    "given",
    [
        pytest.param(X, id="dense"),
        pytest.param(np.asfortranarray(X), id="column-major"),
        pytest.param(X.repeat(2, axis=1)[:, ::2], id="strided"),
        pytest.param(np.frombuffer(X.tobytes(), X.dtype).reshape(2, 3), id="read-only"),
        pytest.param(X.astype(X.dtype.newbyteorder()), id="byte-swapped"),
        pytest.param(unaligned(X), id="unaligned"),
        pytest.param(X.tolist(), id="floats"),
        pytest.param([(0, 1, 2), (3, 4, 5)], id="integers"),
        pytest.param(list(X), id="rows"),
        pytest.param(memoryview(X), id="buffer"),
        pytest.param(OnlyDLPack(), id="dlpack"),
    ],
)
def test_takes_every_form_of_array(given):
    (y,) = load("negate").run({"x": given})
    assert_array_equal(y, -X, strict=True)


@pytest.mark.parametrize("element_type", set(ELEMENT_TYPES) - {TensorProto.STRING})
def test_carries_every_element_type(element_type):
    x = np.array([1, 0, 1]).astype(helper.tensor_dtype_to_np_dtype(element_type))
    session = onnxjit.ExecutionSession(identity(element_type, ["n"]))
    (y,) = session.run(x)
    assert session.inputs[0].dtype == y.dtype == x.dtype
    assert y.tobytes() == x.tobytes()


@pytest.mark.parametrize(
    ("element_type", "given", "expected"),
    [
        (TensorProto.FLOAT, 0.5, np.float32(0.5)),
        (TensorProto.FLOAT, np.float32(2), np.float32(2)),
        (TensorProto.FLOAT, [], np.empty(0, np.float32)),
        (TensorProto.INT32, [[1, 2.0]], np.array([[1, 2]], np.int32)),
        (TensorProto.INT32, array.array("i", [7]), np.array([7], np.int32)),
        (TensorProto.INT64, np.array([3], np.longlong), np.array([3], np.int64)),
        (TensorProto.UINT64, [2**64 - 1], np.array([2**64 - 1], np.uint64)),
        (TensorProto.BOOL, True, np.bool_(True)),
    ],
)
def test_python_numbers_take_the_inputs_type(element_type, given, expected):
    assert_array_equal(echo(element_type, given), expected, strict=True)


@pytest.mark.parametrize(
    ("element_type", "given", "message"),
    [
        (TensorProto.FLOAT, np.zeros(2), "but got float64; convert it with x.astype(np.float32)"),
        (TensorProto.BFLOAT16, X, "x.astype(ml_dtypes.bfloat16)"),
        (TensorProto.INT32, [1.5], "holds numbers that int32 cannot represent"),
        (TensorProto.UINT8, [300], "uint8"),
        (TensorProto.INT4, [9], "int4"),
        (TensorProto.BOOL, [2], "holds numbers that bool cannot represent"),
        (TensorProto.FLOAT, [1j], "must hold numbers that fit float32"),
        (TensorProto.FLOAT, ["1"], "must hold numbers that fit float32"),
        (TensorProto.FLOAT, [[1], [2, 3]], "cannot be read as an array of float32"),
        (TensorProto.FLOAT, object(), "must be an array of float32, but got object"),
        (TensorProto.FLOAT, None, "is missing"),
        (TensorProto.STRING, np.int64([1]), "but holds int64; convert it with x.astype(str)"),
        (TensorProto.STRING, [["a"], ["b", "c"]], "must hold strings, but holds list"),
    ],
)
def test_refuses_what_would_change_in_conversion(element_type, given, message):
    with pytest.raises(onnxjit.InvalidInput, match=f"input 'x' .*{re.escape(message)}"):
        echo(element_type, given)


@pytest.mark.parametrize(
    "inputs", [[X, X + 1], (X, X + 1), {"b": X + 1, "a": X}, UserDict(a=X, b=X + 1)]
)
def test_takes_inputs_by_position_or_name(inputs):
    assert_array_equal(load("arithmetic").run(inputs), [2 * X + 1, X * (X + 1)])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (X, "expected 2 ('a', 'b'), but got 1"),
        ([X, X, X], "expected 2 ('a', 'b'), but got 3"),
        ({}, "input 'a' (float32[rows, 3]) is missing"),
        ({"a": X, "b": X, "c": X}, "no input 'c': its inputs are 'a', 'b'"),
        ({"a": X, "b\0": X}, "holds a NUL"),
        ([X, X[0]], "input 'b' has the wrong rank"),
        ([X, X.T], "input 'b' has the wrong size on axis 1"),
    ],
)
def test_names_the_wrong_input_and_stays_usable(inputs, message):
    session = load("arithmetic")
    with pytest.raises(onnxjit.InvalidInput, match=re.escape(message)):
        session.run(inputs)
    assert_array_equal(session.run([X, X])[0], 2 * X)


@pytest.mark.parametrize("dtype", [None, object, str, np.dtypes.StringDType()])
def test_carries_strings(dtype):
    words = ["", "straße", "字😀", "a\0b"]
    (y,) = load("text").run({"wört😀": words if dtype is None else np.array(words, dtype)})
    assert y.dtype == object
    assert y.tolist() == words


@pytest.mark.parametrize("form", [list, lambda items: np.array(items, object)])
def test_what_is_no_string_counts_as_its_text(form):
    items = ["a", None, np.nan, 7, 2.5, np.float32(0.5), True]
    given = form(items)
    (y,) = load("text").run({"wört😀": given})
    assert y.tolist() == ["a", "None", "nan", "7", "2.5", "0.5", "True"]
    assert given[1] is None


LAZY_TORCH = """
import sys, torch, onnxjit, onnxjit.ort
z = torch.tensor([1 + 2j, 3 + 4j]).conj()
for number, x in ((1, z.imag), (14, z)):
    print(onnxjit.ExecutionSession(f"{sys.argv[1]}/identity_{number}.onnx").run(x)[0].tolist())
print(onnxjit.ort.OrtValue.from_dlpack(z.imag).numpy().tolist())
"""


@pytest.mark.full
@pytest.mark.xdist_group("neighbours")
def test_pytorchs_lazy_negation_and_conjugation_count(small_models):
    printed = output_of(LARGE.interpreter(), "-c", LAZY_TORCH, small_models)
    assert printed == "[-2.0, -4.0]\n[(1-2j), (3-4j)]\n[-2.0, -4.0]\n"


def test_bytes_that_are_no_text_survive():
    (y,) = echo(TensorProto.STRING, [b"\xff"])
    assert y.encode(errors="surrogateescape") == b"\xff"


def test_carries_sequences_maps_and_optionals():
    (items,) = load("sequence").run({"x": [X[0], [7]]})
    assert [item.tolist() for item in items] == [[0, 1, 2], [7]]
    assert load("sequence").run([[]]) == [[]]
    assert load("map").run({"x": {"a": 1, "字": 2.5}}) == [{"a": 1, "字": 2.5}]

    optional = load("optional")
    assert optional.run([None]) == optional.run({}) == [None]
    assert optional.run({"x": [1, 2]})[0].tolist() == [1, 2]


@pytest.mark.parametrize(("model", "message"), [("sequence", "a list"), ("map", "a dict")])
def test_says_which_container_is_needed(model, message):
    with pytest.raises(onnxjit.InvalidInput, match=message):
        load(model).run(X)


def test_feeds_an_initialiser_by_name():
    session = load("biased")
    assert [port.name for port in session.overridable] == ["bias"]
    assert session.run({"x": [1, 2], "bias": [0, 100]})[0].tolist() == [1, 102]
    assert session.run({"x": [1, 2]})[0].tolist() == [11, 22]


def test_chooses_outputs():
    session = load("arithmetic")
    assert_array_equal(session.run([X, X], outputs=["product", "sum"]), [X * X, X + X])
    assert session.run([X, X], outputs=[]) == []
    with pytest.raises(
        onnxjit.InvalidInput, match="no output 'q': its outputs are 'sum', 'product'"
    ):
        session.run([X, X], outputs=["q"])
    with pytest.raises(TypeError, match="outputs must be a list"):
        session.run([X, X], outputs="sum")


def test_outputs_are_the_callers_own():
    x = X.copy()
    with onnxjit.ExecutionSession(identity(TensorProto.FLOAT, [2, 3])) as session:
        (first,), (second,) = session.run(x), session.run(x)
    del session
    gc.collect()
    x[:] = second[:] = -1
    assert_array_equal(first, X)


def test_writes_into_the_callers_arrays():
    session, out = load("arithmetic"), np.zeros_like(X)
    total, product = session.run([X, X], out={"product": out})
    assert product is out
    assert_array_equal([total, out], [X + X, X * X])
    assert session.run([X, X], ["sum"], out=out)[0] is out
    assert_array_equal(out, X + X)


def test_writes_an_output_whose_type_only_a_run_settles():
    model = text_model("g (float[2, 1] x, int64[1] axes) => (y) { y = Squeeze(x, axes) }")
    session, feed = onnxjit.ExecutionSession(model), [[[1], [2]], [1]]
    out = np.zeros(2, np.float32)
    assert session.run(feed, out=out)[0] is out
    assert out.tolist() == [1, 2]
    with pytest.raises(onnxjit.InvalidInput, match=r"int32\[2\], but the output is float32"):
        session.run(feed, out=np.zeros(2, np.int32))


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ({"sum": np.zeros((2, 3))}, "writable, C-contiguous array of float32"),
        ({"sum": np.zeros((3, 2), np.float32).T}, "writable, C-contiguous"),
        ({"sum": np.frombuffer(X.tobytes(), np.float32)}, "writable, C-contiguous"),
        (
            {"sum": np.zeros((3, 2), np.float32)},
            r"float32\[3, 2\], but the output is float32\[2, 3\]",
        ),
        ({"sum": X}, "overlaps an input"),
        ([np.zeros_like(X)] * 2, "overlaps an input or another destination"),
        ({"other": X}, "not a wanted output"),
        ([None], "needs 2 entries"),
    ],
)
def test_refuses_unfit_destinations(out, message):
    with pytest.raises(onnxjit.InvalidInput, match=message):
        load("arithmetic").run([X, X], out=out)
