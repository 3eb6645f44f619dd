"""Loads a model as ONNX Runtime's options ask."""

import os
import warnings

from .._errors import Error, InvalidInput, InvalidModel, Unsupported
from .._session import ExecutionSession
from . import errors
from ._options import SessionOptions

_EXTERNAL_DATA_FOLDER = "session.model_external_initializers_file_folder_path"


def load(model: str | bytes, options: SessionOptions) -> ExecutionSession:
    if isinstance(model, str) and not os.path.exists(model):
        raise errors.NoSuchFile(f"Load model from {model} failed: the file does not exist")
    _refuse_ort_format(model, options)
    if options.enable_profiling:
        warnings.warn("enable_profiling is ignored; use `onnxjit profile`", stacklevel=3)
    try:
        session = _compile(model, options, options._dims)
    except Error as error:
        raise translated(error) from error
    if options.optimized_model_filepath:
        _save(model, options.optimized_model_filepath)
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
        case InvalidInput():
            return errors.InvalidArgument(message)
        case _:
            return errors.Fail(message)


def _compile(model: str | bytes, options: SessionOptions, dims: dict[str, int]) -> ExecutionSession:
    try:
        return ExecutionSession(
            model,
            threads=options.intra_op_num_threads if options.intra_op_num_threads > 0 else None,
            shapes=dims,
            base_dir=options._entries.get(_EXTERNAL_DATA_FOLDER),
        )
    except InvalidInput as error:
        # One set of options may serve several models, so a dim that this one lacks is no fault.
        rest = {name: size for name, size in dims.items() if f"the dim '{name}'" not in str(error)}
        if rest == dims:
            raise
        return _compile(model, options, rest)


def _refuse_ort_format(model: str | bytes, options: SessionOptions) -> None:
    if model.endswith(".ort") if isinstance(model, str) else model[4:8] == b"ORTM":
        name = model if isinstance(model, str) else "the data"
        raise errors.NotImplemented(f"{name} is in the .ort format; onnxjit needs the .onnx file")
    if options.optimized_model_filepath.endswith(".ort"):
        raise errors.NotImplemented(
            f"onnxjit cannot write {options.optimized_model_filepath} in the .ort format"
        )


def _save(model: str | bytes, path: str) -> None:
    if isinstance(model, str):
        with open(model, "rb") as source:
            model = source.read()
    with open(path, "wb") as copy:
        copy.write(model)
