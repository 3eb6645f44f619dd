"""Times the engines on one case, in alternating rounds.

A shared machine's speed drifts, so a speed-up is the median of ratios taken within each round,
never a ratio of medians.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench.engines import ENGINES, OURS, PEERS, Setup
from bench.worker import EngineError, Worker
from bench.zoo.cases import Case, Mode
from bench.zoo.reference import Reference
from bench.zoo.tolerance import largest_error

ROUND_SECONDS = 0.15


@dataclass
class Comparison:
    case: str
    threads: int
    rounds: dict[str, list[float]] = field(default_factory=dict)  # by engine, each round's seconds
    faults: dict[str, str] = field(default_factory=dict)  # by engine
    errors: dict[str, float | None] = field(default_factory=dict)  # by engine
    seconds_at_peak: float | None = None

    def seconds(self, engine: str) -> float | None:
        return median(self.rounds[engine]) if engine in self.rounds else None

    def speed_up(self, peer: str | None) -> float | None:
        if OURS not in self.rounds or peer not in self.rounds:
            return None
        pairs = zip(self.rounds[peer], self.rounds[OURS], strict=True)
        return median(theirs / ours for theirs, ours in pairs)

    def faster_peer(self) -> str | None:
        timed = [peer for peer in PEERS if peer in self.rounds]
        return min(timed, key=lambda peer: median(self.rounds[peer]), default=None)

    def share_of_peak(self) -> float | None:
        """Above one where an algorithm saves multiplications that the count includes."""
        ours = self.seconds(OURS)
        return self.seconds_at_peak / ours if self.seconds_at_peak and ours else None


def compare(case: Case, threads: int, rounds: int) -> Comparison:
    """A wrong answer keeps onnxjit from being timed. A peer's is noted, and its time counts."""
    setup = Setup(case.model_file(), threads, mode=case.mode)
    feed = case.inputs()
    expected = Reference(setup.model).run(feed)
    result = Comparison(case.name, threads)
    workers: dict[str, Worker] = {}

    @contextmanager
    def dropped_on_error(engine: str) -> Iterator[None]:
        try:
            yield
        except EngineError as error:
            result.faults[engine] = str(error)
            result.rounds.pop(engine, None)
            workers.pop(engine, None)

    with ExitStack() as processes:
        if Mode.TUNED in case.mode:
            folder = Path(processes.enter_context(TemporaryDirectory()))
            setup = replace(setup, cache_dir=folder, sample=feed)
        for engine in ENGINES:
            with dropped_on_error(engine):
                worker = workers[engine] = processes.enter_context(Worker(engine))
                worker.load(setup)
                outputs, _ = worker.answer(feed)
                result.errors[engine] = largest_error(outputs, expected)
                if mismatch := case.tolerance.mismatch(outputs, expected):
                    result.faults[engine] = f"wrong answer: {mismatch}"
                    if engine == OURS:
                        del workers[engine]

        for index in range(rounds):
            for engine in _rotated(list(workers), index):
                with dropped_on_error(engine):
                    seconds = workers[engine].latency(ROUND_SECONDS)
                    result.rounds.setdefault(engine, []).append(seconds)

        if OURS in workers:
            with dropped_on_error(OURS):
                result.seconds_at_peak = workers[OURS].seconds_at_peak()
    return result


def _rotated(engines: list[str], turn: int) -> list[str]:
    """The engines take turns to go first."""
    return [engines[(turn + index) % len(engines)] for index in range(len(engines))]
