"""Loads a model as ONNX Runtime's options ask."""

import os
import re
from pathlib import Path

from .._errors import Cancelled, Error, InvalidInput, InvalidModel, RunError, Unsupported
from .._session import ExecutionSession
from . import _weights, errors
from ._library import OperatorLibraries
from ._options import SessionOptions
from ._weights import DataFolder

_EXTERNAL_DATA_FOLDER = "session.model_external_initializers_file_folder_path"
_ABOUT_A_NODE = re.compile(r"(\w+\.)*[A-Z]\w* '")
# ONNX Runtime's GatherElements alone calls that a `Fail`.
_BAD_INDEX = re.compile(r"(?!GatherElements ).*an index is out of range", re.DOTALL)


def load(model: str | bytes, options: SessionOptions) -> ExecutionSession:
    if isinstance(model, str) and not os.path.exists(model):
        raise errors.NoSuchFile(f"Load model from {model} failed: the file does not exist")
    if isinstance(model, str) and os.path.isdir(model):
        raise errors.InvalidProtobuf(f"Load model from {model} failed: it is a folder")
    _refuse_ort_format(model, options)
    base_dir = options._entries.get(_EXTERNAL_DATA_FOLDER)
    is_beside = isinstance(model, str) and not base_dir
    folder = DataFolder.beside(os.fsdecode(model)) if is_beside else DataFolder(base_dir)
    has_weights = options._initializers or options._external_initializers or options._files
    # `ExecutionSession` would run a library's code, but takes bytes only for a model.
    if has_weights or (isinstance(model, str) and model.endswith(".so")):
        model = _weights.with_given_weights(_content(model), folder, options)
        base_dir = folder.path
    try:
        session = _compile(model, base_dir, options, options._dims)
        if options.optimized_model_filepath:
            _weights.save(_content(model), folder, options)
    except Cancelled as error:
        raise errors.ModelLoadCanceled(str(error)) from error
    except Error as error:
        raise translated(error) from error
    except OSError as error:
        raise errors.Fail(f"cannot save {options.optimized_model_filepath}: {error}") from error
    return session


def translated(error: Error) -> Exception:
    """The same error under ONNX Runtime's name for it."""
    message = str(error)
    match error:
        case InvalidModel() if "not an ONNX model" in message:
            return errors.InvalidProtobuf(message)
        case InvalidModel():
            return errors.InvalidGraph(message)
        case Unsupported():
            return errors.NotImplemented(message)
        case RunError() if _BAD_INDEX.match(message):
            return errors.InvalidArgument(message)
        case InvalidInput() if _ABOUT_A_NODE.match(message):
            return errors.NodeFail(message)
        case InvalidInput():
            return errors.InvalidArgument(message)
        case _:
            return errors.Fail(message)


def _content(model: str | bytes) -> bytes:
    try:
        return Path(model).read_bytes() if isinstance(model, str) else model
    except OSError as error:
        raise errors.Fail(f"Load model from {error.filename} failed: {error.strerror}") from error


def _compile(
    model: str | bytes, base_dir: str | None, options: SessionOptions, dims: dict[str, int]
) -> ExecutionSession:
    try:
        return ExecutionSession(
            model,
            threads=options.intra_op_num_threads if options.intra_op_num_threads > 0 else None,
            shapes=dims,
            cancel=options._load_token(),
            base_dir=base_dir,
            operators=[OperatorLibraries([*options._libraries])] if options._libraries else [],
        )
    except InvalidInput as error:
        # One set of options may serve several models, so a dim that this one lacks is no fault.
        rest = {name: size for name, size in dims.items() if f"the dim '{name}'" not in str(error)}
        if rest == dims:
            raise
        return _compile(model, base_dir, options, rest)


def _refuse_ort_format(model: str | bytes, options: SessionOptions) -> None:
    if model.endswith(".ort") if isinstance(model, str) else model[4:8] == b"ORTM":
        name = model if isinstance(model, str) else "the data"
        raise errors.NotImplemented(f"{name} is in the .ort format; onnxjit needs the .onnx file")
    if options.optimized_model_filepath.endswith(".ort"):
        raise errors.NotImplemented(
            f"onnxjit cannot write {options.optimized_model_filepath} in the .ort format"
        )
