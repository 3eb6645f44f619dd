"""State between runs."""

from typing import Any

from . import _native
from ._records import Port


class State:
    """Values that pass from the outputs of one run to the inputs of the next.

    >>> state = session.create_state({"present.*": "past_key_values.*"})
    >>> (logits,) = session.run({"input_ids": tokens}, state=state)

    A decoder's keys and values then grow in place. A tied input starts as zeros, unless a run
    feeds it by name. A run that fails leaves the state as it was. A session may have any number of
    states; each serves one caller at a time, and refuses a second.
    """

    __module__ = "onnxjit"

    def __init__(self, native: _native.State) -> None:
        self._native = native
        self._inputs = native.inputs()
        self._outputs = native.outputs()

    @property
    def inputs(self) -> list[Port]:
        """The inputs that a run with this state takes: those that are not tied."""
        return list(self._inputs)

    @property
    def outputs(self) -> list[Port]:
        """The outputs that a run with this state returns: those that are not tied."""
        return list(self._outputs)

    def __getitem__(self, name: str) -> Any:
        """A copy of what the state holds for a tied input; None before the first run."""
        return self._native.value(name)

    def reset(self) -> None:
        """Forgets all that runs have left."""
        self._native.reset()
