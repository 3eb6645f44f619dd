"""ONNX Runtime's exceptions. `install()` puts them in `capi.onnxruntime_pybind11_state` too."""

from typing import ClassVar

__all__ = [
    "EPFail",
    "EngineError",
    "Fail",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelLoadCanceled",
    "ModelLoaded",
    "NoModel",
    "NoSuchFile",
    "NotImplemented",
    "RuntimeException",
]


class _Status(Exception):
    """Prints with ONNX Runtime's prefix, which applications search messages for."""

    _status: ClassVar[str]

    def __str__(self) -> str:
        return f"[ONNXRuntimeError] : {self._status} : {super().__str__()}"


class Fail(_Status):
    """A run failed or was terminated."""

    _status = "1 : FAIL"


class InvalidArgument(_Status):
    """An input, an index in one, a name or an option does not fit."""

    _status = "2 : INVALID_ARGUMENT"


class NodeFail(Fail, InvalidArgument):
    """The sizes that reach a node do not fit. ONNX Runtime raises either, by the operator."""


class NoSuchFile(_Status):
    """The model's file is missing."""

    _status = "3 : NO_SUCHFILE"


class InvalidProtobuf(_Status):
    """The data is no ONNX model."""

    _status = "7 : INVALID_PROTOBUF"


class NotImplemented(_Status):
    """The model or an option asks for something that onnxjit cannot do."""

    _status = "9 : NOT_IMPLEMENTED"


class InvalidGraph(_Status):
    """The model breaks ONNX's rules."""

    _status = "10 : INVALID_GRAPH"


class ModelLoadCanceled(_Status):
    """The options' cancellation flag was set."""

    _status = "12 : MODEL_LOAD_CANCELED"


# The rest are never raised, but applications name them in their `except` clauses.


class NoModel(_Status):
    _status = "4 : NO_MODEL"


class EngineError(_Status):
    _status = "5 : ENGINE_ERROR"


class RuntimeException(_Status):
    _status = "6 : RUNTIME_EXCEPTION"


class ModelLoaded(_Status):
    _status = "8 : MODEL_LOADED"


class EPFail(_Status):
    _status = "11 : EP_FAIL"
