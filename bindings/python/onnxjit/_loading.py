"""What is to be loaded, and how, in the forms that the native module takes."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from . import _native


class Serializable(Protocol):
    """An `onnx.ModelProto`, named without importing onnx."""

    def SerializeToString(self) -> bytes: ...


class Operators(Protocol):
    """An `Operator`, or a library of them."""

    def _add_to(self, options: _native.Options) -> None: ...


PathLike: TypeAlias = str | os.PathLike[str]
Model: TypeAlias = PathLike | bytes | bytearray | memoryview | Serializable
Shapes: TypeAlias = Mapping[str, int | str | Sequence[int | str | None]]


class Source(NamedTuple):
    """A model's bytes, or else its absolute path."""

    content: bytes
    is_path: bool
    digest: str = ""
    """Of the model and its external data, once a session has loaded them."""

    @classmethod
    def of(cls, model: Model) -> "Source":
        if isinstance(model, (str, os.PathLike)):
            path = os.fsencode(model)
            if path and not os.path.isabs(path):
                path = os.path.join(os.getcwdb(), path)
            return cls(path, is_path=True)
        if isinstance(model, (bytes, bytearray, memoryview)):
            return cls(bytes(model), is_path=False)
        if hasattr(model, "SerializeToString"):
            return cls(model.SerializeToString(), is_path=False)
        raise TypeError(f"a model is a path, bytes or a ModelProto, not {type(model).__name__}")

    @property
    def path(self) -> str | None:
        return os.fsdecode(self.content) if self.is_path else None


class Settings(NamedTuple):
    """Flags, and the options that override them, as the command line spells them."""

    flags: str
    options: tuple[tuple[str, str], ...]
    operators: tuple[Operators, ...] = ()

    @classmethod
    def of(cls, flags: str, shapes: Shapes | None, **options: object) -> "Settings":
        spelled = (
            (name.replace("_", "-"), _spell(value))
            for name, values in options.items()
            if values is not None
            for value in (values if isinstance(values, (list, tuple)) else [values])
        )
        return cls(flags, (*spelled, *_shape_options(shapes or {})))

    def native(self) -> _native.Options:
        options = _native.Options()
        options.set_flags(self.flags)
        for name, value in self.options:
            options.set(name, value)
        for operators in self.operators:
            operators._add_to(options)
        return options


def _spell(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def _shape_options(shapes: Shapes) -> Iterator[tuple[str, str]]:
    for name, shape in shapes.items():
        if isinstance(shape, str):  # "2", or "2x3" as on the command line.
            yield "shape" if "x" in shape else "dim", f"{name}:{shape.strip()}"
        elif isinstance(shape, Iterable) and getattr(shape, "ndim", 1) > 0:
            yield "shape", f"{name}:{'x'.join(map(_spell_size, shape))}"
        else:
            yield "dim", f"{name}:{shape}"


def _spell_size(size: object) -> str:
    """Text that looks like a number is a size, for the library to judge. Other text is a name."""
    is_name = isinstance(size, str) and not set(size.strip() or "?") <= set("0123456789+-.")
    return "-1" if size is None or is_name else f"{size}".strip()
