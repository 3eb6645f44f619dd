"""Runs a graph on ONNX Runtime, without its optimisations, in a form that any CPU runs alike."""

import itertools
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from .graph import Graph

SIGN_OFFSET = 128

# The positions of each operand of a product of bytes, and of its zero point.
BYTE_PRODUCTS = {
    "MatMulInteger": ((0, 2), (1, 3)),
    "ConvInteger": ((0, 2), (1, 3)),
    "MatMulIntegerToFloat": ((0, 4), (1, 5)),
}

REFUSALS = (errors.NotImplemented, errors.Fail, errors.InvalidArgument, errors.RuntimeException)


def peer_results(g: Graph) -> list[list[np.ndarray] | None]:
    """For each run. None where it lacks a kernel for a type, or refuses an empty tensor."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    options.log_severity_level = 4
    model = g.model()
    _Rewriter(g).rewrite(model.graph)
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    except REFUSALS:
        return [None for _ in g.runs()]
    return [_run(g, session, feed) for feed in g.runs()]


def _run(g: Graph, session: Any, feed: dict[str, np.ndarray]) -> list[np.ndarray] | None:
    try:
        results = session.run(None, {name: _widened(array) for name, array in feed.items()})
    except REFUSALS:
        return None
    with np.errstate(over="ignore"):
        return [x.astype(g.tensors[name].dtype) for name, x in zip(g.outputs, results, strict=True)]


def _widened(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float32) if array.dtype == np.float16 else array


class _Rewriter:
    """Takes out two things that depend on which kernels ONNX Runtime has for the CPU.

    It keeps f16 in f32 only between operators that have no f16 kernel, so all of them are given
    f32. Without VNNI its products of signed with unsigned bytes saturate, so all are unsigned.
    """

    def __init__(self, g: Graph) -> None:
        self.tensors = g.tensors
        self.names = (f"added{number}" for number in itertools.count())

    def rewrite(self, graph: onnx.GraphProto) -> None:
        for port in (*graph.input, *graph.output):
            if port.type.tensor_type.elem_type == TensorProto.FLOAT16:
                port.type.tensor_type.elem_type = TensorProto.FLOAT
        attributes = [attribute for node in graph.node for attribute in node.attribute]
        for tensor in (*graph.initializer, *(attribute.t for attribute in attributes)):
            if tensor.data_type == TensorProto.FLOAT16:
                array = _widened(numpy_helper.to_array(tensor))
                tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
        for attribute in attributes:
            if attribute.HasField("g"):
                self.rewrite(attribute.g)
        nodes: list[onnx.NodeProto] = []
        for node in graph.node:
            for operand, zero_point in BYTE_PRODUCTS.get(node.op_type, ()):
                node.input.extend([""] * (4 - len(node.input)))
                if self.tensors[node.input[operand]].dtype == np.int8:
                    for position in (operand, zero_point):
                        node.input[position] = self.unsigned(nodes, node.input[position])
            if node.op_type == "Cast" and node.attribute[0].i == TensorProto.FLOAT16:
                if self.tensors[node.input[0]].dtype != np.float16:
                    node.input[0] = self.add(nodes, "Cast", node.input[0], to=TensorProto.FLOAT16)
                node.attribute[0].i = TensorProto.FLOAT
            nodes.append(node)
        graph.ClearField("node")
        graph.node.extend(nodes)

    def add(self, nodes: list[onnx.NodeProto], operator: str, *inputs: str, **options: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [next(self.names)], **options))
        return nodes[-1].output[0]

    def unsigned(self, nodes: list[onnx.NodeProto], name: str) -> str:
        """Moving an operand and its zero point by the same amount leaves the product as it is."""
        value = self.add(nodes, "Constant", value_int=SIGN_OFFSET)
        if name:
            value = self.add(
                nodes, "Add", self.add(nodes, "Cast", name, to=TensorProto.INT64), value
            )
        return self.add(nodes, "Cast", value, to=TensorProto.UINT8)
