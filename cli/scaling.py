"""How far a run could scale on more cores, from the time and the tasks of each step."""

from collections.abc import Sequence

import onnxjit


def least_seconds(steps: Sequence[onnxjit.Step], cores: int) -> float:
    """The time that steps measured on one thread need on `cores`, if meeting costs nothing.

    The busiest core sets a step's time. A step without tasks, such as a routine, stays on one.
    """
    return sum(step.seconds * _busiest_share(max(step.tasks, 1), cores) for step in steps)


def limit(steps: Sequence[onnxjit.Step], cores: int) -> float:
    """The most that `cores` could speed the steps up."""
    least = least_seconds(steps, cores)
    return sum(step.seconds for step in steps) / least if least else 1.0


def _busiest_share(tasks: int, cores: int) -> float:
    return -(-tasks // cores) / tasks
