"""Types as ONNX numbers them and as ONNX Runtime spells them."""

import re
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._dtypes import numpy_dtype
from .._records import Port

# NumPy's names, in the order of `TensorProto.DataType`, which starts at 1.
_ELEMENT_TYPES = (
    *("float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "object", "bool"),
    *("float16", "float64", "uint32", "uint64", "complex64", "complex128", "bfloat16"),
    *("float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "uint4", "int4"),
    *("float4_e2m1fn", "float8_e8m0fnu", "uint2", "int2", "float6_e2m3fn", "float6_e3m2fn"),
)
_RESPELLED = {
    "float32": "float",
    "float64": "double",
    "object": "string",
    "float4_e2m1fn": "float4e2m1",
    "float8_e8m0fnu": "float8e8m0",
    "float6_e2m3fn": "float6e2m3",
    "float6_e3m2fn": "float6e3m2",
}


def to_dtype(element_type: DTypeLike | int) -> np.dtype[Any]:
    """Takes ONNX's number of a type, or anything that NumPy takes."""
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    if not 1 <= element_type <= len(_ELEMENT_TYPES):
        raise ValueError(f"ONNX has no element type {element_type}")
    return numpy_dtype(_ELEMENT_TYPES[element_type - 1])


def type_number(dtype: np.dtype[Any]) -> int:
    return _ELEMENT_TYPES.index(dtype.name) + 1


def bit_width(dtype: np.dtype[Any]) -> int:
    """The bits of an element in a model's file, where the narrowest types are packed."""
    narrow = re.match(r"(?:u?int|float)([246])(?:_|$)", dtype.name)
    return int(narrow[1]) if narrow else 8 * dtype.itemsize


def tensor_type(dtype: np.dtype[Any]) -> str:
    return f"tensor({_element_name(dtype)})"


def port_type(port: Port) -> str:
    """Such as "seq(map(int64,tensor(float)))"."""
    # An output's type may be undeclared, and depend on a variant that has not been compiled.
    text = "tensor(undefined)" if port.dtype is None else tensor_type(port.dtype)
    if port.key_dtype is not None:
        text = f"map({_element_name(port.key_dtype)},{text})"
    if port.kind == "sequence":
        text = f"seq({text})"
    return f"optional({text})" if port.optional else text


def _element_name(dtype: np.dtype[Any]) -> str:
    return _RESPELLED.get(dtype.name) or dtype.name.replace("_", "")
