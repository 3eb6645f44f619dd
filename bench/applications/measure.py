"""Times onnxjit and ONNX Runtime on the calls that one application makes."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.applications.replay import Replayer
from bench.applications.table import TABLE, made_once
from bench.engines import ORT, OURS
from bench.latency import ROUND_SECONDS
from bench.worker import EngineError


@dataclass(frozen=True)
class Measurement:
    case: str
    threads: int
    seconds: dict[str, float]  # by engine, for all of the calls
    speed_up_over_ort: float
    first_answer_cold: float
    first_answer_warm: float
    first_answer_of_ort: float
    compiles_after_load: int


def recorded(name: str) -> Path:
    """The application's calls, which it makes on ONNX Runtime the first time that this is asked."""

    def record(file: Path) -> None:
        runner = ("-m", "bench.applications.recording", file)
        TABLE[name].run(file.with_suffix(".npz"), runner)

    return made_once(f"{name}.calls", record)


def measure(name: str, threads: int, rounds: int) -> Measurement:
    """Raises EngineError if the engines' answers differ."""
    with (
        tempfile.TemporaryDirectory() as cache,
        Replayer(OURS) as first,
        Replayer(OURS) as ours,
        Replayer(ORT) as theirs,
    ):
        setup = recorded(name), threads, Path(cache)
        cold = first.first_answer(*setup)
        first.finish()
        warm, of_ort = (engine.first_answer(*setup) for engine in (ours, theirs))
        if mismatch := TABLE[name].tolerance.mismatch(ours.answers(), theirs.answers()):
            raise EngineError(f"wrong answer: {mismatch}")

        times: dict[Replayer, list[float]] = {ours: [], theirs: []}
        for index in range(rounds):
            for engine in (ours, theirs) if index % 2 else (theirs, ours):
                times[engine].append(engine.replay(ROUND_SECONDS))
        seconds = {OURS: median(times[ours]), ORT: median(times[theirs])}
        speed_up = median(a / b for a, b in zip(times[theirs], times[ours], strict=True))
        return Measurement(name, threads, seconds, speed_up, cold, warm, of_ort, ours.variants())
