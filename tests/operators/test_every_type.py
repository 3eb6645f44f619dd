"""Operators with each element type that ONNX allows them, at each opset at which they changed."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper

from tests.operators.support import check, node_model, random

UNARY = {
    "Abs": np.abs, "Acos": np.arccos, "Acosh": np.arccosh, "Asin": np.arcsin, "Asinh": np.arcsinh,
    "Atan": np.arctan, "Atanh": np.arctanh, "BitwiseNot": np.invert, "Ceil": np.ceil,
    "Cos": np.cos, "Cosh": np.cosh, "Exp": np.exp, "Expm1": np.expm1, "Floor": np.floor,
    "IsInf": np.isinf, "IsNaN": np.isnan, "Log": np.log, "Log1p": np.log1p, "Neg": np.negative,
    "Not": np.logical_not, "Reciprocal": np.reciprocal, "Round": np.round, "Sign": np.sign,
    "Sin": np.sin, "Sinh": np.sinh, "Sqrt": np.sqrt, "Tan": np.tan, "Tanh": np.tanh,
    "Identity": np.asarray, "Transpose": np.transpose, "Flatten": np.asarray, "Squeeze": np.squeeze,
    "Relu": lambda x: np.maximum(x, 0),
    "ArgMax": lambda x: x.argmax(0, keepdims=True),
    "ArgMin": lambda x: x.argmin(0, keepdims=True),
    "ReduceL1": lambda x: abs(x).sum(keepdims=True),
    "ReduceMax": lambda x: x.max(keepdims=True),
    "ReduceMin": lambda x: x.min(keepdims=True),
    "ReduceSum": lambda x: x.sum(keepdims=True),
    "ReduceSumSquare": lambda x: (x * x).sum(keepdims=True),
}  # fmt: skip
BINARY = {
    "Add": np.add, "And": np.logical_and, "BitwiseAnd": np.bitwise_and, "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor, "Equal": np.equal, "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal, "Less": np.less, "LessOrEqual": np.less_equal,
    "Max": np.maximum, "Min": np.minimum, "Mod": np.mod, "Mul": np.multiply, "Or": np.logical_or,
    "Sub": np.subtract, "Sum": np.add, "Xor": np.logical_xor, "MatMul": np.matmul,
    "Gemm": np.matmul,
    "Div": lambda a, b: a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b,
    "Mean": lambda a, b: (a + b) / 2,
    "PRelu": lambda x, slope: np.where(x < 0, x * slope, x),
}  # fmt: skip
GIVE_THEIR_OWN_TYPE = ("Arg", "Is", "Equal", "Greater", "Less")

# Neither a multiple of a vector's length nor less than one.
SIZE = 19


def cases():
    """Each type at the opset that first allowed it, and float32 at every opset."""
    seen = set()
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda s: s.since_version):
        name, opset = schema.name, schema.since_version
        if name not in UNARY and name not in BINARY:
            continue
        for text in sorted(text for text in schema.inputs[0].types if text.startswith("tensor(")):
            number = onnx.TensorProto.DataType.Value(text[len("tensor(") : -1].upper())
            dtype = helper.tensor_dtype_to_np_dtype(number)
            if dtype == np.float32 or (name, dtype) not in seen:
                seen.add((name, dtype))
                marks = () if dtype.name in ("float32", "int32", "bool") else pytest.mark.full
                yield pytest.param(name, opset, dtype, marks=marks, id=f"{name}-{opset}-{dtype}")


def operand(dtype, seed):
    """Non-zero numbers, over the whole range of an integer type."""
    if "int" in dtype.name:
        limits = ml_dtypes.iinfo(dtype)
        wide = np.uint64 if limits.min == 0 else np.int64
        x = np.random.default_rng(seed).integers(limits.min, limits.max, (SIZE, SIZE), wide, True)
        return np.where(x == 0, 1, x).astype(dtype)
    x = random(SIZE, SIZE, high=2 + seed)
    if dtype.kind == "O":
        return x.round().astype(str).astype(object)
    return x > 0 if dtype.kind == "b" else x.astype(dtype)


@pytest.mark.parametrize(("name", "opset", "dtype"), sorted(cases(), key=lambda case: case.id))
def test_against_numpy(name, opset, dtype):
    operands = [operand(dtype, seed) for seed in range(1 if name in UNARY else 2)]
    is_float = "float" in dtype.name
    with np.errstate(all="ignore"):
        exact = (UNARY | BINARY)[name](*(x.astype(np.float64) if is_float else x for x in operands))
        expected = exact if name.startswith(GIVE_THEIR_OWN_TYPE) else exact.astype(dtype)
    if name == "Gemm":
        operands.append(np.zeros((SIZE, SIZE), dtype))
    step = float(ml_dtypes.finfo(dtype).eps) if is_float else 0
    # A sum may cancel, so its error is relative to its terms.
    tolerance = step * (1 if dtype.itemsize <= 2 else 8)
    atol = tolerance * SIZE if name in ("Gemm", "MatMul", "ReduceSum") else 0
    model = node_model(name, *operands, opset=opset)
    check(*model, expected, forms=["inputs"], rtol=tolerance, atol=atol)
