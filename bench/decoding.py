"""A decoder's steps with tied state, in the form of one run that can be repeated."""

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from bench.zoo.inputs import Array, Feed

if TYPE_CHECKING:
    import onnxjit

STEPS = 32


class TiedDecoding:
    """Each call is the step after the last, so the past is a little longer than the peers'.

    After `STEPS` it starts again from the feed's own past, which the median of the times ignores.
    """

    def __init__(self, session: "onnxjit.ExecutionSession") -> None:
        self._session = session
        self._state = session.create_state({"present.*": "past_key_values.*"})
        self._steps = cycle(range(STEPS))

    def __call__(self, feed: Feed) -> list[Array]:
        if step := next(self._steps):
            return self._session.run(_later(feed, step), state=self._state)
        logits = self._session.run(feed, state=self._state)
        return logits + [self._state[name] for name in feed if name.startswith("past_key_values")]


def _later(feed: Feed, steps: int) -> Feed:
    batch, length = feed["attention_mask"].shape
    return {
        "input_ids": feed["input_ids"],
        "attention_mask": np.ones((batch, length + steps), np.int64),
        "position_ids": feed["position_ids"] + steps,
    }
