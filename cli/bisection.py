"""Finds the first node after which a model's values have some fault."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import onnxjit

from .progress import Progress

if TYPE_CHECKING:
    from .segments import Segments

Values: TypeAlias = dict[str, Any]
Findings: TypeAlias = dict[str, str]

# These name the model's own inputs, which a later segment lacks.
_SHAPE_OPTIONS = dict.fromkeys(("shape", "dim", "shapeInformation", "dimParams"))


class Search(NamedTuple):
    title: str
    sides: Sequence[dict[str, Any]]
    """The options of each session that runs a trial."""
    judge: Callable[..., Findings]
    """Given each side's values, says what is wrong with which."""


def run(model: str | bytes, options: dict[str, Any], feed: Values) -> Values:
    with onnxjit.ExecutionSession(model, **options) as session:
        return dict(zip((port.name for port in session.outputs), session.run(feed), strict=True))


class Bisection:
    """Each trial resumes from the values of the last good one, so all of them together cost about
    one compile and one run. A cut can hide a fault that needs nodes to fuse: then the trials are
    made again, each from the model's start.
    """

    def __init__(
        self, segments: "Segments", feed: Values, search: Search, progress: Progress
    ) -> None:
        self._segments = segments
        self._feed = feed
        self._search = search
        self._progress = progress

    def first_fault(self, of_whole: Findings) -> tuple[str, Findings]:
        """The node, and what is wrong after it. `of_whole` is what is wrong with the outputs."""
        bad = len(self._segments.nodes)
        try:
            bad, findings = self._narrow(bad, {}, may_resume=True)
        except onnxjit.Error:  # A later segment did not load or run on its own.
            findings = {}
        if not findings:
            bad, findings = self._narrow(bad, of_whole, may_resume=False)
        return self._segments.describe(bad - 1), findings

    def _narrow(self, bad: int, findings: Findings, may_resume: bool) -> tuple[int, Findings]:
        """`good` and `bad` count nodes: the values after the one are right, and the other wrong."""
        good = start = 0
        values = [self._feed for _ in self._search.sides]
        while bad - good > 1:
            self._progress.title = f"{self._search.title}: among nodes {good + 1} to {bad}"
            end = (good + bad) // 2
            results, found = self._try(start, end, values)
            if found:
                bad, findings = end, found
                continue
            good = end
            known = [before | after for before, after in zip(values, results, strict=True)]
            live = [self._segments.needed_after(end, side) for side in known]
            if may_resume and all(isinstance(x, np.ndarray) for x in live[0].values()):
                start, values = end, live
        return bad, self._try(start, bad, values)[1] or ({} if may_resume else findings)

    def _try(self, start: int, end: int, values: list[Values]) -> tuple[list[Values], Findings]:
        results = []
        for options, known in zip(self._search.sides, values, strict=True):
            model, feed = self._segments.between(start, end, known)
            results.append(run(model, options | _SHAPE_OPTIONS if start else options, feed))
        return results, self._search.judge(*results)
