"""onnxjit behind the interface of `onnx.backend.base`, as ONNX's conformance tests drive it.

The module serves as a back end too. Keyword arguments are those of `ExecutionSession`.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from ._errors import InvalidInput, Unsupported
from ._session import ExecutionSession

# ONNX's test runner hands a case's tolerances to `prepare` along with its other arguments.
_RUNNER_ARGUMENTS = {"rtol", "atol"}


class BackendRep(base.BackendRep):
    """A prepared model."""

    def __init__(self, session: ExecutionSession) -> None:
        self.session = session
        self._results = base.namedtupledict("Outputs", [port.name for port in session.outputs])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The outputs, by position or name. Arguments are those of `ExecutionSession.run`."""
        return self._results(*self.session.run(inputs, None, **kwargs))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0].upper() == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether the device is the CPU: what else is unsupported, `prepare` finds and names."""
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise Unsupported(f"the device must be CPU, but got {device!r}")
        options = {name: value for name, value in kwargs.items() if name not in _RUNNER_ARGUMENTS}
        return BackendRep(ExecutionSession(model, **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node on arrays, at `opset_version` or else at its operator's latest."""
        feed = _feed(node, inputs)
        graph = helper.make_graph(
            [node],
            node.op_type,
            [_describe(name, array) for name, array in feed.items()],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        version = kwargs.pop("opset_version", None)
        if version is None:
            version = onnx.defs.get_schema(node.op_type, node.domain).since_version
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, version)])
        return cls.prepare(model, device, **kwargs).run(feed)


def _feed(node: onnx.NodeProto, inputs: Any) -> dict[str, np.ndarray[Any, Any]]:
    if not isinstance(inputs, Mapping):
        names = [name for name in node.input if name]
        if len(inputs) != len(names):
            raise InvalidInput(f"{node.op_type} takes {len(names)} inputs, but got {len(inputs)}")
        inputs = dict(zip(names, inputs, strict=True))
    return {name: np.asarray(value) for name, value in inputs.items()}


def _describe(name: str, array: np.ndarray[Any, Any]) -> onnx.ValueInfoProto:
    element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element_type, array.shape)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
