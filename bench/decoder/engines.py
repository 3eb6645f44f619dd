"""The far end of a worker: one engine, driven as its own library for generation drives it."""

import ctypes
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from bench.server import serve
from bench.zoo.inputs import LLAMA_1B, Array

STEPS = 12
ROOM = 2304


def tokens(count: int, seed: int = 0) -> list[int]:
    return np.random.default_rng(seed).integers(LLAMA_1B.vocabulary, size=count).tolist()


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_step(step: Callable[[], object]) -> float:
    step()
    return statistics.median(timed(step) for _ in range(STEPS))


class OnnxJit:
    def __init__(self, model: Path, threads: int) -> None:
        import onnxjit

        self._new = lambda: onnxjit.Generator(session)
        session = onnxjit.ExecutionSession(model, threads=threads)
        self._at_length: dict[int, onnxjit.Generator] = {}

    def logits(self, prompt: list[int]) -> Array:
        return self._new().logits(prompt)[0]

    def step(self, past: int) -> float:
        generator = self._at_length.setdefault(past, self._new())
        stream = generator.generate(tokens(past + 1), speculate=False)
        seconds = median_step(lambda: next(stream))
        generator.rewind(past)
        return seconds

    def step_of_many(self, count: int) -> float:
        prompts = (tokens(8 + 3 * seed, seed) for seed in range(count))
        streams = [self._new().generate(prompt, speculate=False) for prompt in prompts]
        return median_step(lambda: [next(stream) for stream in streams])


class OnnxRuntime:
    """As under onnxruntime-genai, the past and the present share buffers that are bound once."""

    def __init__(self, model: Path, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(model, options)
        self._binding = self._session.io_binding()
        shape = (1, LLAMA_1B.key_heads, ROOM, LLAMA_1B.head_size)
        names = zip(*map(LLAMA_1B.cache_names, ("past_key_values", "present")), strict=True)
        self._buffers = []
        for past, present in names:
            buffer = onnxruntime.OrtValue.ortvalue_from_numpy(np.full(shape, 0.01, np.float32))
            self._binding.bind_ortvalue_input(past, buffer)
            self._binding.bind_ortvalue_output(present, buffer)
            self._buffers.append(buffer)

    def _run(self, new: list[int], past: int) -> Array:
        self._binding.bind_cpu_input("input_ids", np.array([new]))
        self._binding.bind_cpu_input("attention_mask", np.ones((1, past + len(new)), np.int64))
        self._binding.bind_output("logits")
        self._session.run_with_iobinding(self._binding)
        return self._binding.get_outputs()[-1].numpy()[0, -1]

    def logits(self, prompt: list[int]) -> Array:
        return self._run(prompt, 0).copy()

    def step(self, past: int) -> float:
        lengths = iter(range(past, ROOM))
        return median_step(lambda: self._run([1], next(lengths)).argmax())


class LlamaCpp:
    """With llama.cpp's defaults, which include flash attention and a KV cache of f16."""

    def __init__(self, model: Path, threads: int) -> None:
        import llama_cpp

        self._library = llama_cpp
        llama_cpp.set_verbose(False)
        llama_cpp.llama_backend_init()
        settings = llama_cpp.llama_model_default_params()
        self._model = llama_cpp.llama_model_load_from_file(bytes(model), settings)
        self._threads = threads
        self._contexts: dict[int, object] = {}

    def _context(self, past: int) -> object:
        """One that holds that many tokens."""
        if past not in self._contexts:
            settings = self._library.llama_context_default_params()
            settings.n_ctx, settings.n_threads, settings.n_threads_batch = (
                ROOM,
                *[self._threads] * 2,
            )
            self._contexts[past] = self._library.llama_init_from_model(self._model, settings)
            if past > 0:
                self._decode(self._contexts[past], tokens(past))
        memory = self._library.llama_get_memory(self._contexts[past])
        self._library.llama_memory_seq_rm(memory, 0, past, -1)
        return self._contexts[past]

    def _decode(self, context: object, new: list[int]) -> Array:
        ids = (ctypes.c_int32 * len(new))(*new)
        if self._library.llama_decode(context, self._library.llama_batch_get_one(ids, len(new))):
            raise RuntimeError("llama_decode failed")
        last = self._library.llama_get_logits_ith(context, -1)
        return np.ctypeslib.as_array(last, (LLAMA_1B.vocabulary,))

    def logits(self, prompt: list[int]) -> Array:
        return self._decode(self._context(0), prompt).copy()

    def step(self, past: int) -> float:
        context = self._context(past)
        return median_step(lambda: self._decode(context, [1]).argmax())


class PlainRead:
    """Reads as many bytes as a step's weights have, and computes next to nothing."""

    def __init__(self, size: int, threads: int) -> None:
        self._parts = [np.ones(size // threads, np.uint8) for _ in range(threads)]
        self._pool = ThreadPoolExecutor(threads)

    def step(self, past: int) -> float:
        return median_step(lambda: list(self._pool.map(np.max, self._parts)))


ENGINES = {
    "onnxjit": OnnxJit,
    "ONNX Runtime": OnnxRuntime,
    "llama.cpp": LlamaCpp,
    "plain read": PlainRead,
}


class Server:
    def start(self, engine: str) -> None:
        self._kind = ENGINES[engine]

    def load(self, *arguments: object) -> None:
        self._engine = self._kind(*arguments)

    def prompt(self, length: int) -> float:
        return timed(lambda: self._engine.logits(tokens(length)))

    def __getattr__(self, name: str) -> object:
        return getattr(self._engine, name)


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])), Server())
