"""The models that the tests of every language share."""

from pathlib import Path

import onnx
from onnx import TensorProto, helper

_HEADER = """
<ir_version: 11, opset_import: ["": 25, "org.example": 1], producer_name: "tests", model_version: 7,
 metadata_props: ["alphabet": "aß字😀"]>
"""

_GRAPHS = {
    "arithmetic": """
        (float[rows, 3] a, float[rows, 3] b) => (float[rows, 3] sum, float[rows, 3] product) {
            [add] sum = Add(a, b)
            [multiply] product = Mul(a, b)
        }""",
    "negate": "(float[rows, ?] x) => (float[rows, ?] y) { y = Neg(x) }",
    "biased": "(float[2] x, float[2] bias = {10, 20}) => (float[2] y) { y = Add(x, bias) }",
    "lookup": """
        (int64[n] index) => (float[n] y) <float[3] table = {10, 20, 30}> {
            y = Gather(table, index)
        }""",
    # Takes as long as it is told to.
    "spin": """
        (int64 trips) => (float y) <float zero = {0}> {
            y = Loop(trips, "", zero) <body = f (int64 i, bool go, float x) => (bool on, float z) {
                on = Identity(go)
                z = Exp(x)
            }>
        }""",
    "history": """
        (int64[n] index, float[before] past) => (float total, float[after] present)
        <float[3] table = {10, 20, 30}> {
            found = Gather(table, index)
            present = Concat<axis = 0>(past, found)
            total = ReduceSum<keepdims = 0>(present)
        }""",
    # A language model that counts modulo four. Its tokens are its KV cache.
    "counter": """
        (int64[batch, n] input_ids, int64[batch, total] attention_mask,
         int64[batch, n] position_ids, int64[batch, past_length] past)
        => (float[batch, n, 4] logits, int64[batch, total] present)
        <float[4, 4] table = {0, 9, 0, 0,  0, 0, 9, 0,  0, 0, 0, 9,  9, 0, 0, 0}> {
            present = Concat<axis = 1>(past, input_ids)
            logits = Gather(table, input_ids)
        }""",
    "square": "(float[64, 64] x) => (float[64, 64] y) { y = MatMul(x, x) }",
    "text": '(string[n] "wört😀") => (string[n] "字😀") { "字😀" = Identity("wört😀") }',
    "sequence": "(seq(float[n]) x) => (seq(float[n]) y) { y = Identity(x) }",
    "optional": "(optional(float[2]) x) => (optional(float[2]) y) { y = Identity(x) }",
    "map": "(map(string, float) x) => (map(string, float) x) {}",
    "unknown": "(float[2] x) => (float[2] y) { y = org.example.Frobnicate(x) }",
}

ELEMENT_TYPES = [number for number in TensorProto.DataType.values() if number]


def parse(name: str) -> onnx.ModelProto:
    return onnx.parser.parse_model(f"{_HEADER} {name} {_GRAPHS[name]}")


def identity(element_type: int, shape: list[int | str] | None = None) -> onnx.ModelProto:
    x, y = (helper.make_tensor_value_info(name, element_type, shape) for name in "xy")
    node = helper.make_node("Identity", ["x"], ["y"])
    if "FLOAT6" in TensorProto.DataType.Name(element_type):  # Identity does not take these.
        node = helper.make_node("Cast", ["x"], ["y"], to=element_type)
    graph = helper.make_graph([node], "identity", [x], [y])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 29)])


def write_all(folder: Path) -> None:
    for name in _GRAPHS:
        onnx.save(parse(name), folder / f"{name}.onnx")
    for number in ELEMENT_TYPES:
        onnx.save(identity(number, ["n"]), folder / f"identity_{number}.onnx")
