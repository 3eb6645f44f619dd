"""Functions that need no session."""

import os
from typing import Literal

from . import _native
from ._loading import Model, Settings, Shapes, Source
from ._records import OptionInfo

Stage = Literal["graph", "placement", "program", "llvm", "asm", "opencl", "rows"]


def dump(
    model: Model, stage: Stage, *, shapes: Shapes | None = None, flags: str = "", **options: object
) -> str:
    """One stage of a model's compilation as text. The options are those of `ExecutionSession`."""
    source = Source.of(model)
    settings = Settings.of(flags, shapes, **options)
    return _native.dump(source.content, source.is_path, settings.native(), stage)


def measure_peak(threads: int | None = None) -> float:
    """Measures this machine's float32 multiply-add rate in FLOP/s, by default on all its cores."""
    return _native.measure_peak(threads or 0)


def option_table() -> list[OptionInfo]:
    """Every option of a session."""
    return _native.option_table()


def get_prefix() -> str:
    """The folder with `include/` and `lib/` for C and C++ programs: their CMAKE_PREFIX_PATH."""
    return os.path.dirname(__file__)
