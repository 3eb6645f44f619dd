"""State between runs."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NoReturn

from . import _native
from ._records import Port


class State:
    """Values that pass from the outputs of one run to the inputs of the next.

    >>> state = session.create_state({"present.*": "past_key_values.*"})
    >>> (logits,) = session.run({"input_ids": tokens}, state=state)

    A decoder's keys and values then grow in place. A tied input starts as zeros, unless a run
    feeds it by name. A run that fails leaves the state as it was. A session may have any number of
    states; each serves one caller at a time, and refuses a second. `copy.copy` forks one.
    """

    __module__ = "onnxjit"

    def __init__(self, native: _native.State) -> None:
        self._native = native

    @property
    def inputs(self) -> list[Port]:
        """The inputs that a run with this state takes: those that are not tied."""
        return list(self._native.inputs())

    @property
    def outputs(self) -> list[Port]:
        """The outputs that a run with this state returns: those that are not tied."""
        return list(self._outputs)

    @cached_property
    def _outputs(self) -> list[Port]:
        return self._native.outputs()

    def __getitem__(self, name: str) -> Any:
        """A copy of what the state holds for a tied input; None before the first run."""
        return self._native.value(name)

    def keys(self) -> list[str]:
        """The names of the tied inputs, so that `dict(state)` is all that the state holds."""
        return list(self._native.tied())

    def __iter__(self) -> Iterator[str]:
        return iter(self._native.tied())

    def __contains__(self, name: object) -> bool:
        return name in self._native.tied()

    def __copy__(self) -> "State":
        """An independent state of the same session, which holds the same values."""
        return State(self._native.copy())

    def __deepcopy__(self, memo: dict[int, object]) -> "State":
        return self.__copy__()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a state belongs to its session: pickle dict(state), and feed that later")

    def reset(self) -> None:
        """Forgets all that runs have left."""
        self._native.reset()
