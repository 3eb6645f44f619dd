"""What onnxjit raises. After any of these a session is still usable."""


class Error(RuntimeError):
    """The base of all that onnxjit raises. It is raised itself only for a bug in onnxjit."""

    __module__ = "onnxjit"


class InvalidModel(Error):
    """The file is not a valid model."""

    __module__ = "onnxjit"


class Unsupported(Error):
    """The model is valid, but asks for something that onnxjit cannot do."""

    __module__ = "onnxjit"


class InvalidInput(Error, ValueError):
    """The caller's inputs or options do not fit."""

    __module__ = "onnxjit"


class RunError(Error):
    """A run failed: a bad index, a zero divisor, no memory."""

    __module__ = "onnxjit"


class Cancelled(Error):
    """The caller stopped the run, or its time ran out."""

    __module__ = "onnxjit"


class Overloaded(Error):
    """A session's queue of asynchronous runs is full."""

    __module__ = "onnxjit"
