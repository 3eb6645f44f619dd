"""What a seed stands for, and running that in a child process that is free to crash."""

import faulthandler
import functools
import multiprocessing
import os
import random
import signal
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

import numpy as np
import onnxjit
from threadpoolctl import threadpool_limits

from tests.engine.levels import LEVELS
from tests.operators.support import onnx_runtime, text_model

from .compare import assert_agrees
from .generate import generate
from .graph import Graph
from .layers import LAYERS, generate_layer

# Only to end a hang.
PATIENCE_SECONDS = 120

# The shares of the seeds that get what is slow.
LAYER_SHARE = 0.2
THOROUGH_SHARE = 0.2
THREADED_SHARE = 0.1


@dataclass(frozen=True)
class Trial:
    graph: Graph
    flags: str
    is_thorough: bool


@dataclass(frozen=True)
class Outcome:
    fault: str | None
    """What went wrong, if anything. It starts with the kind of fault and a colon."""
    counts: Counter[str] = field(default_factory=Counter)


def draw(seed: int, layer: str | None = None, flags: str = "") -> Trial:
    """A whole graph or a layer, and how to run it. `flags` go to the JIT."""
    rng = random.Random(f"trial {seed}")
    is_thorough, is_threaded = rng.random() < THOROUGH_SHARE, rng.random() < THREADED_SHARE
    if layer is None and rng.random() < LAYER_SHARE:
        layer = rng.choice([*LAYERS, "transformer_part", "transformer_part"])
    graph = generate_layer(LAYERS[layer], seed) if layer else generate(seed)
    defaults = f"--mcpu={LEVELS[seed % len(LEVELS)]} --threads={0 if is_threaded else 1}"
    return Trial(graph, f"{defaults} {flags}".strip(), is_thorough)


def outcomes(draw: Callable[[int], Trial], seeds: Sequence[int]) -> Iterator[Outcome]:
    """One for each seed. They share a process until one of them ends it."""
    _warm_up()
    done = 0
    while done < len(seeds):
        reader, writer = multiprocessing.Pipe(duplex=False)
        child = os.fork()
        if child == 0:
            try:
                _try_each(draw, seeds[done:], writer)
            finally:
                os._exit(0)
        writer.close()
        received = list(_until_closed(reader))
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if done + len(received) < len(seeds):
            cause = signal.Signals(-code).name if code < 0 else "Exit"
            received.append(Outcome(f"{cause}: the process died"))
        done += len(received)
        yield from received


def find_fault(trial: Trial) -> str | None:
    (outcome,) = outcomes(lambda _: trial, [0])
    return outcome.fault


def _try_each(draw: Callable[[int], Trial], seeds: Sequence[int], writer: Connection) -> None:
    faulthandler.disable()
    threadpool_limits(1)
    for seed in seeds:
        signal.alarm(PATIENCE_SECONDS)
        try:
            trial = draw(seed)
            writer.send(Outcome(None, assert_agrees(trial.graph, trial.flags, trial.is_thorough)))
        except Exception as error:
            writer.send(Outcome(f"{type(error).__name__}: {error}"))


def _until_closed(reader: Connection) -> Iterator[Outcome]:
    with reader:
        try:
            while True:
                yield reader.recv()
        except EOFError:
            return


@functools.cache
def _warm_up() -> None:
    """Sets up ONNX's schemas and LLVM once, rather than in each child."""
    model = text_model("g (float[2] x) => (float[2] y) { y = Relu(x) }")
    onnxjit.ExecutionSession(model, backend="cpu", cache=False).close()
    onnx_runtime(model, {"x": np.zeros(2, np.float32)})
