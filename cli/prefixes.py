"""A model cut short after one of its nodes. This module needs the onnx package."""

import heapq
from collections import defaultdict
from collections.abc import Iterator

import onnx


class Prefixes:
    """The nodes of a model in an order in which they can run, and the models that stop early."""

    def __init__(self, path: str) -> None:
        self._model = onnx.load(path, load_external_data=False)
        self.nodes = _sorted(list(self._model.graph.node))

    def describe(self, index: int) -> str:
        node = self.nodes[index]
        return f"{node.op_type} '{node.name or next(filter(None, node.output), '')}'"

    def through(self, last: int) -> bytes:
        """The nodes up to `last`, whose outputs are the values that the rest would have needed."""
        kept, rest = self.nodes[: last + 1], self.nodes[last + 1 :]
        needed = {name for node in rest for name in _reads(node)}
        needed.update(kept[-1].output, (port.name for port in self._model.graph.output))
        names = [name for node in kept for name in node.output if name and name in needed]

        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        del model.graph.node[:], model.graph.output[:]
        model.graph.node.extend(kept)
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        return bytes(model.SerializeToString())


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
