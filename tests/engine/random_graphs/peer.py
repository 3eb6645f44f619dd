"""ONNX Runtime as an oracle that is exact on every CPU."""

import numpy as np
import onnx
import onnxruntime  # noqa: F401 - once, rather than in each child process
from onnx import TensorProto, helper

from tests.operators.support import onnx_runtime

SIGN_OFFSET = 128


def peer(model: onnx.ModelProto, runs: list[dict[str, np.ndarray]]) -> list[list[np.ndarray]]:
    model = _with_unsigned_products(model)
    return [onnx_runtime(model, feed) for feed in runs]


def _with_unsigned_products(model: onnx.ModelProto) -> onnx.ModelProto:
    """Without VNNI, its products of signed with unsigned bytes saturate.

    Moving an operand and its zero point by the same amount leaves the product as it is.
    """
    typed = onnx.shape_inference.infer_shapes(model).graph
    types = {port.name: port.type.tensor_type.elem_type for port in (*typed.input, *typed.output)}
    types |= {value.name: value.type.tensor_type.elem_type for value in typed.value_info}
    types |= {weight.name: weight.data_type for weight in typed.initializer}
    nodes: list[onnx.NodeProto] = []

    def add(operator: str, *inputs: str, **attributes: object) -> str:
        nodes.append(helper.make_node(operator, inputs, [f"unsigned{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def moved(name: str) -> str:
        value = add("Constant", value_int=SIGN_OFFSET)
        if name:
            value = add("Add", add("Cast", name, to=TensorProto.INT64), value)
        return add("Cast", value, to=TensorProto.UINT8)

    for node in typed.node:
        if node.op_type in ("MatMulInteger", "ConvInteger"):
            node.input.extend([""] * (4 - len(node.input)))
            for operand, zero_point in ((0, 2), (1, 3)):
                if types[node.input[operand]] == TensorProto.INT8:
                    for position in (operand, zero_point):
                        node.input[position] = moved(node.input[position])
        nodes.append(node)
    result = onnx.ModelProto.FromString(model.SerializeToString())
    del result.graph.node[:]
    result.graph.node.extend(nodes)
    return result
