"""Runs models for a test, in a Python of another architecture that has only onnxjit and NumPy.

Requests and replies are pickles, whose arrays suit every NumPy and either byte order.
"""

import pickle
import sys
from typing import IO, Any

import ml_dtypes  # noqa: F401 - teaches NumPy the narrow types
import numpy as np
import onnxjit


def _little_endian(octets: bytes, dtype: np.dtype) -> bytes:
    """Converts to or from this machine's order."""
    word = f"u{dtype.itemsize // (2 if dtype.name.startswith('complex') else 1)}"
    return np.frombuffer(octets, word).astype(f"<{word}").tobytes()


class _Pickler(pickle.Pickler):
    def persistent_id(self, value: Any) -> Any:
        if not isinstance(value, (np.ndarray, np.generic)):
            return None
        if value.dtype.kind in "OU":
            return "object", value.shape, value.ravel().tolist()
        return value.dtype.name, value.shape, _little_endian(value.tobytes(), value.dtype)


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, identity: Any) -> Any:
        name, shape, elements = identity
        if name == "object":
            return np.array(elements, object).reshape(shape)
        return np.frombuffer(_little_endian(elements, np.dtype(name)), name).reshape(shape).copy()


def send(value: Any, stream: IO[bytes]) -> None:
    _Pickler(stream, protocol=4).dump(value)
    stream.flush()


def receive(stream: IO[bytes]) -> Any:
    return _Unpickler(stream).load()


def answer(model: bytes | str, feeds: list[Any], options: dict[str, Any]) -> dict[str, Any]:
    with onnxjit.ExecutionSession(model, **options) as session:
        outputs = [session.run(feed) for feed in feeds]
        return {
            "outputs": outputs,
            "cache_hit": session.stats.cache_hit,
            "kernels_compiled": session.stats.kernels_compiled,
            "plans": onnxjit.dump(model, "program") if options.get("cache_dir") else "",
        }


if __name__ == "__main__":
    while sys.stdin.buffer.peek(1):
        try:
            reply = answer(*receive(sys.stdin.buffer))
        except onnxjit.Error as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        send(reply, sys.stdout.buffer)
