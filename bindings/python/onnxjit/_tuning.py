"""The tuner."""

import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from . import _native
from ._errors import InvalidInput
from ._loading import Model, Operators, Settings, Shapes, Source


class Tuning(NamedTuple):
    """What tuning has done so far."""

    candidates: int
    """The other plans that it knows of. There may turn out to be more."""
    tried: int
    rejected: int
    """Those that were dropped because the results changed."""
    changed: int
    """The choices in which a stored plan beats the cost model's."""
    seconds_before: float
    """Of one run."""
    seconds_after: float


def tune(
    model: Model,
    inputs: object = (),
    *,
    seconds: float = 60,
    progress: Callable[[Tuning], object] | None = None,
    cancel: _native.CancelToken | None = None,
    shapes: Shapes | None = None,
    flags: str = "",
    operators: Iterable[Operators] = (),
    **options: object,
) -> Tuning:
    """Times the plans of each step on `inputs`, and stores the fastest in the cache.

    Every later session of this model with the same options uses them, in any language. If tuning
    is interrupted, what it has found stays stored.

    Args:
        model: As for `ExecutionSession`. Bytes need `cache=True` or a `cache_dir`.
        inputs: As for `ExecutionSession.run`, at the sizes that matter most.
        seconds: How long tuning may take.
        progress: Is called after each round.
        cancel: A token with which another thread can stop it.
        shapes: These and the rest are those of `ExecutionSession`.
    """
    if not seconds > 0:
        raise InvalidInput(f"the time for tuning must be above 0 seconds, but is {seconds}")
    start = time.monotonic()
    source = Source.of(model)
    settings = Settings.of(flags, shapes, **options)._replace(operators=tuple(operators))
    session = _native.Session(source.content, source.is_path, settings.native(), None, cancel)
    left = max(seconds - (time.monotonic() - start), seconds / 100)

    def report(so_far: tuple[Any, ...]) -> None:
        if progress is not None:
            progress(Tuning(*so_far))

    return Tuning(
        *_native.tune(
            session, source.content, source.is_path, settings.native(), inputs, left, report, cancel
        )
    )
