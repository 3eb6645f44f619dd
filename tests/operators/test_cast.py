"""Every element type: conversions between them, and moving the ones that have no arithmetic."""

import ml_dtypes
import numpy as np
import onnxjit
import pytest
from onnx import TensorProto, helper

from tests.operators.support import (
    BACKENDS,
    check,
    check_fails,
    node_model,
    random,
    run,
    text_model,
)

FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"]
NARROW_FLOATS = [*FLOAT8, "float6_e2m3fn", "float6_e3m2fn", "float4_e2m1fn"]
NARROW_INTEGERS = ["int4", "uint4", "int2", "uint2"]


def cast(x, dtype, **attributes):
    return node_model("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), **attributes)


def every_value(name):
    limits = ml_dtypes.iinfo if "int" in name else ml_dtypes.finfo
    return np.arange(2 ** limits(name).bits, dtype=np.uint8).view(name)


@pytest.mark.parametrize("name", [*NARROW_FLOATS, "float8_e8m0fnu", *NARROW_INTEGERS])
def test_every_narrow_value_decodes(name):
    x = every_value(name)
    check(*cast(x, np.float32), x.astype(np.float32), rtol=0, atol=0)


@pytest.mark.parametrize("name", NARROW_FLOATS)
@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("backend", BACKENDS)
def test_floats_round_to_nearest_even(name, saturate, backend):
    values = np.unique(every_value(name).astype(np.float32))
    values = values[np.isfinite(values)]
    values = np.append(values, 2 * values[-1] - values[-2])
    ties = (values[1:] + values[:-1]) / 2
    around = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    x = np.concatenate([values, ties, *around, np.float32([np.inf, -np.inf, 1e30, -0.0, -1e-40])])
    largest = float(ml_dtypes.finfo(name).max)
    expected = (np.clip(x, -largest, largest) if saturate else x).astype(name)
    for source in x, x.astype(np.float64):
        (actual,) = run(*cast(source, name, saturate=saturate), backend)
        np.testing.assert_array_equal(actual.view(np.uint8), expected.view(np.uint8))


@pytest.mark.parametrize(
    ("dtype", "step"), [("float16", 2**-10), ("bfloat16", 2**-7), ("float8_e4m3fn", 2**-3)]
)
def test_doubles_round_once(dtype, step):
    x = 1 + step / 2 + np.array([-1e-12, 0, 1e-12])
    check(*cast(x, dtype), np.array([1, 1, 1 + step]).astype(dtype), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("mode", "saturate", "exponents"),
    [
        ("up", 1, [-127, -127, 0, 1, 1, 127, 127]),
        ("down", 1, [-127, -127, 0, 0, 0, 127, 127]),
        ("nearest", 0, [np.nan, np.nan, 0, 0, 1, np.nan, np.nan]),
    ],
)
def test_powers_of_two(mode, saturate, exponents):
    x = np.array([0, 1e-42, 1, 1.25, 1.5, 3e38, np.inf], np.float32)
    expected = (2.0 ** np.array(exponents)).astype("float8_e8m0fnu")
    check(*cast(x, expected.dtype, round_mode=mode, saturate=saturate), expected, rtol=0, atol=0)


@pytest.mark.parametrize("name", NARROW_INTEGERS)
def test_integers_wrap_to_narrow_ones(name):
    x = np.arange(-20, 20, dtype=np.int32)
    check(*cast(x, name), x.astype(name))


@pytest.mark.parametrize(
    ("numbers", "texts"),
    [
        (
            np.float32([0.1, -314.15927, 1e-5, 3, np.inf, -np.inf, np.nan]),
            "0.1 -314.15927 0.00001 3 INF -INF NaN",
        ),
        (np.float64([0.1, 1 / 3]), "0.1 0.3333333333333333"),
        (np.float16([0.5, -2]), "0.5 -2"),
        (np.int64([2**63 - 1, -(2**63)]), "9223372036854775807 -9223372036854775808"),
        (np.uint64([2**64 - 1]), "18446744073709551615"),
        (np.array([-8, 7], "int4"), "-8 7"),
        (np.array([True, False]), "1 0"),
    ],
)
def test_strings_both_ways(numbers, texts):
    strings = np.array(texts.split(), object)
    check(*cast(numbers, object), strings)
    check(*cast(strings, numbers.dtype), numbers, rtol=0, atol=0)


def test_other_spellings_of_numbers():
    texts = np.array(["+INF", "-inf", "nan", "1E8", " 2.5 ", "1e-60", "1e60"], object)
    check(*cast(texts, np.float32), np.float32([np.inf, -np.inf, np.nan, 1e8, 2.5, 0, np.inf]))
    check(*cast(np.array(["100.5", "-1e3"], object), np.int32), np.int32([100, -1000]))
    check_fails(*cast(np.array(["twelve"], object), np.int32), "cannot read 'twelve'")


@pytest.mark.parametrize("size", [1, 19])
@pytest.mark.parametrize(
    ("to", "back"), [(TensorProto.FLOAT16, "float16"), (TensorProto.DOUBLE, "float64")]
)
def test_a_chain_of_casts_keeps_each_rounding(size, to, back):
    model = text_model(f"""g (double[{size}] x) => (y) {{
        single = Cast <to = {TensorProto.FLOAT}> (x)  y = Cast <to = {to}> (single) }}""")
    x = np.full(size, 1 + 2**-11 + 1e-12)
    check(model, {"x": x}, x.astype(np.float32).astype(back), rtol=0, atol=0)


def test_opset_1_spells_the_type():
    check(*node_model("Cast", np.float32([1.5, -2.5]), opset=1, to="INT32"), np.int32([1, -2]))


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("uint16", "float16"),
        ("bfloat16", "int16"),
        ("float16", "bfloat16"),
        ("complex64", "float64"),
        ("int8", "float8_e5m2"),
    ],
)
@pytest.mark.parametrize("backend", BACKENDS)
def test_bit_cast_keeps_every_bit(source, target, backend):
    x = np.arange(2**16, dtype=np.uint16).view(source)
    to = helper.np_dtype_to_tensor_dtype(np.dtype(target))
    (y,) = run(*node_model("BitCast", x, to=to), backend)
    assert (y.dtype, y.tobytes()) == (np.dtype(target), x.tobytes())


def test_bit_cast_keeps_the_width():
    check_fails(*node_model("BitCast", random(2), to=TensorProto.INT64), "cannot take the bits")


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_numbers_move(dtype):
    z = (random(3, 4) + 1j * random(3, 4, low=1)).astype(dtype)
    rows = np.array([2, 0])
    keep = np.array([True, False, True])
    for model, expected in [
        (node_model("Identity", z), z),
        (node_model("Shape", z), np.array([3, 4])),
        (node_model("Transpose", z), z.T),
        (node_model("Concat", z, z[:1], axis=0), np.concatenate([z, z[:1]])),
        (node_model("Split", z, outputs=2, axis=1, num_outputs=2), np.split(z, 2, 1)),
        (node_model("Gather", z, rows), z[rows]),
        (node_model("Compress", z, keep, axis=0), z[keep]),
        (node_model("Where", keep[:, None], z, z[0]), np.where(keep[:, None], z, z[0])),
        (node_model("Pad", z[0], [1, 0], z[1, 1]), np.append(z[1, 1], z[0])),
        (
            node_model("ScatterND", z[0], [[1]], z[1, :1], reduction="add"),
            z[0] + [0, 1, 0, 0] * z[1, :1].astype(dtype),
        ),
        (node_model("NonZero", np.array([0, 1j, 0, 1], dtype)), np.array([[1, 3]])),
    ]:
        if isinstance(expected, np.ndarray) and expected.dtype.kind == "c":
            expected = expected.astype(dtype)
        check(*model, expected, forms=["symbolic", "constants"])


def test_complex_numbers_have_no_arithmetic():
    z = np.array([1j], np.complex64)
    check_fails(*node_model("Add", z, z), "cannot have element type complex64")
    check_fails(
        *node_model("ScatterND", z, [[0]], z, reduction="mul"), "complex", onnxjit.Unsupported
    )
