"""`python -m bench.applications.recording FILE PROGRAM...` notes what a program asks of its models.

Replaying those calls times an engine alone, without the program's imports and its own work.
"""

import hashlib
import os
import pickle
import runpy
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Model(NamedTuple):
    path: str
    threads: int  # 0 where the program leaves them to the engine


class Call(NamedTuple):
    model: int
    outputs: list[str] | None
    feed: dict[str, Any]


def read(file: Path) -> tuple[list[Model], list[Call]]:
    models, calls = pickle.loads(file.read_bytes())
    return [*map(Model._make, models)], [*map(Call._make, calls)]


def record(file: Path, program: list[str]) -> None:
    import onnxruntime

    numbers: dict[Any, int] = {}
    calls = []
    arrays: dict[object, object] = {}

    def kept(value: object) -> object:
        """A decoder is fed the same encoded input at every step, and one copy serves them all."""
        if not isinstance(value, np.ndarray):
            return value
        key = value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
        return arrays.setdefault(key, value.copy(order="K"))

    def noting_run(session: Any, outputs: Any, input_feed: Any, *options: Any) -> Any:
        feed = {name: kept(value) for name, value in input_feed.items()}
        calls.append((numbers.setdefault(session, len(numbers)), outputs, feed))
        return run(session, outputs, input_feed, *options)

    run, onnxruntime.InferenceSession.run = onnxruntime.InferenceSession.run, noting_run
    sys.argv = program
    runpy.run_path(program[0], run_name="__main__")
    models = [
        (os.path.abspath(session._model_path), session.get_session_options().intra_op_num_threads)
        for session in numbers
    ]
    file.write_bytes(pickle.dumps((models, calls)))


if __name__ == "__main__":
    record(Path(sys.argv[1]), sys.argv[2:])
