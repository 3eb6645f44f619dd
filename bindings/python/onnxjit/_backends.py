"""The back ends and devices, and what the process sets for all its later sessions."""

import operator
from collections.abc import Iterable

from . import _native
from ._records import SystemMetadata


def list_backends() -> list[str]:
    """The back ends that can run here: "CPU", "INTERPRETER", and "OPENCL" if it has a device."""
    return _native.list_backends()


def backends_len() -> int:
    """How many `list_backends` gives."""
    return len(list_backends())


def is_supported_backend(name: str) -> bool:
    """Whether `set_backend` would take `name`."""
    return _native.is_supported_backend(name)


def set_backend(name: str) -> None:
    """Sets the back end of later sessions that name none: one of `list_backends`, or "AUTO".

    Raises:
        InvalidInput: The name, in any case, is none of those. Nothing changes then.
    """
    _native.set_backend(name)


def get_backend() -> str:
    """What `set_backend` or else the environment chose, in capitals."""
    return _native.get_backend()


def disable() -> None:
    """Turns compilation off: later sessions that name no back end use the interpreter."""
    _native.disable()


def enable() -> None:
    """Undoes `disable`."""
    _native.enable()


def is_enabled() -> bool:
    """Whether later sessions compile."""
    return _native.is_enabled()


def set_disabled_ops(types: str | Iterable[str]) -> None:
    """Keeps operators, as in "Conv,Gemm", off the back end of later sessions; "" allows all again.

    They fall back from an accelerator to the JIT, and from the JIT to the interpreter.
    """
    _native.set_disabled_ops(types if isinstance(types, str) else ",".join(types))


def get_disabled_ops() -> str:
    """The operators that are disabled, with commas between them."""
    return _native.get_disabled_ops()


def set_seed(seed: int) -> None:
    """Seeds the random operators that have no `seed` attribute, in later sessions.

    As in ONNX Runtime, it also restarts the one stream that all sessions' Dropout nodes share.
    """
    _native.set_seed(operator.index(seed) % 2**64)


def reset_settings() -> None:
    """Undoes `set_backend`, `disable`, `set_disabled_ops` and `set_seed`."""
    _native.reset_settings()


def system_metadata() -> SystemMetadata:
    """This machine's cores and devices. They are looked for once, when first asked for."""
    return _native.system_metadata()


get_currently_set_backend_name = get_backend
get_tpu_system_metadata = system_metadata
