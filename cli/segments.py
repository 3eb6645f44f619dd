"""Runs of a model's nodes as models of their own. This module needs the onnx package."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

import onnx
from onnx import helper, numpy_helper

# Integer tensors up to this size are shapes and axes, which lowering wants as constants.
_LARGEST_SHAPE = 16


class Segments:
    """The nodes of a model in an order in which they can run, and models of some of them."""

    def __init__(self, path: str, fed: Collection[str]) -> None:
        self._model = onnx.load(path, load_external_data=False)
        self.nodes = _sorted(list(self._model.graph.node))
        self._reads = [set(_reads(node)) for node in self.nodes]
        self._outputs = {port.name for port in self._model.graph.output}
        self._varying = set(fed)  # All else is computed from constants.
        for node, names in zip(self.nodes, self._reads, strict=True):
            if names & self._varying:
                self._varying.update(filter(None, node.output))

    def describe(self, index: int) -> str:
        node = self.nodes[index]
        return f"{node.op_type} '{node.name or next(filter(None, node.output), '')}'"

    def needed_after(self, end: int, values: dict[str, Any]) -> dict[str, Any]:
        """Those of `values` that the nodes from `end` on need, and cannot get from constants."""
        needed = self._varying & set().union(*self._reads[end:])
        return {name: value for name, value in values.items() if name in needed}

    def between(self, start: int, end: int, values: dict[str, Any]) -> tuple[bytes, dict[str, Any]]:
        """The nodes from `start` up to `end`, and what to feed them of the `values` before them.

        The outputs are the last node's, and those that the rest would have needed.
        """
        kept, used = self.nodes[start:end], set().union(*self._reads[start:end])
        wanted = self._outputs.union(kept[-1].output, *self._reads[end:])
        outputs = [name for node in kept for name in node.output if name and name in wanted]
        for index in reversed(range(start)):
            if used.intersection(filter(None, self.nodes[index].output)) - self._varying:
                kept.insert(0, self.nodes[index])
                used |= self._reads[index]

        whole = self._model.graph
        model = onnx.ModelProto(
            ir_version=self._model.ir_version,
            opset_import=self._model.opset_import,
            functions=self._model.functions,
        )
        graph = model.graph
        graph.name = whole.name
        graph.node.extend(kept)
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        if start == 0:
            graph.input.extend(whole.input)
            constants, feed = used | {port.name for port in whole.input}, values
        else:
            constants = used - self._varying
            feed = _add_inputs(graph, {name: x for name, x in values.items() if name in used})
        graph.initializer.extend(x for x in whole.initializer if x.name in constants)
        graph.sparse_initializer.extend(
            x for x in whole.sparse_initializer if x.values.name in constants
        )
        return bytes(model.SerializeToString()), feed


def _add_inputs(graph: onnx.GraphProto, arrays: dict[str, Any]) -> dict[str, Any]:
    """Returns those that have become inputs, and not initialisers."""
    feed = {}
    for name, array in arrays.items():
        if array.dtype.kind == "i" and array.size <= _LARGEST_SHAPE and array.ndim <= 1:
            graph.initializer.append(numpy_helper.from_array(array, name))
            continue
        element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
        graph.input.append(helper.make_tensor_value_info(name, element_type, array.shape))
        feed[name] = array
    return feed


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        yield from (port.name for port in attribute.g.output)
        for inner in attribute.g.node:
            yield from _reads(inner)


def _sorted(nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """Producers first, and otherwise in the file's order."""
    producers = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    awaited = [
        {producers[name] for name in _reads(node) if name in producers} - {index}
        for index, node in enumerate(nodes)
    ]
    consumers = defaultdict(list)
    for index, sources in enumerate(awaited):
        for source in sources:
            consumers[source].append(index)
    ready = [index for index, sources in enumerate(awaited) if not sources]
    order = []
    while ready:
        source = heapq.heappop(ready)
        order.append(nodes[source])
        for index in consumers[source]:
            awaited[index].remove(source)
            if not awaited[index]:
                heapq.heappush(ready, index)
    return order
