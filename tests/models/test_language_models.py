"""Models as onnxruntime-genai's builder writes them, against ONNX Runtime."""

import os
import shutil
import sys
from itertools import zip_longest

import numpy as np
import onnx
import onnxjit
import pytest

from bench.memory import allocated, peak_allocated
from bench.zoo.built import FAMILIES, VOCABULARY, built
from bench.zoo.inputs import LLAMA_1B
from bench.zoo.models import model_file
from tests.bindings.programs import output_of
from tests.generation.decoders import Oracle
from tests.safety.support import run_alone

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = ("What is the capital of France?", "Name three fruits.", "Why is the sky blue? " * 9)


def in_turns(streams) -> list[list]:
    return [[x for x in each if x is not None] for each in zip(*zip_longest(*streams), strict=True)]


def with_swiglu(folder):
    """ONNX Runtime has no CPU kernel for experts with GeGLU, so its operator's test covers that."""
    model = onnx.load(folder / "model.onnx", load_external_data=False)
    for attribute in (each for node in model.graph.node for each in node.attribute):
        if attribute.s == b"geglu":
            attribute.s = b"swiglu"
    onnx.save(model, folder / "model.onnx")
    return folder


# With 4 bits both engines round activations to bytes, and one flip moves all that follows it.
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("int4", 5e-2)])
@pytest.mark.parametrize("family", FAMILIES)
def test_family(family, precision, tolerance, tmp_path):
    folder = built(family, precision)
    if family == "gemma4_moe":
        assert len(list(onnxjit.Generator(folder).generate([2], max_tokens=3, stop_tokens=[]))) == 3
        folder = with_swiglu(shutil.copytree(folder, tmp_path / "copy"))
    oracle, generator = Oracle(str(folder / "model.onnx")), onnxjit.Generator(folder)
    tokens = np.random.default_rng(0).integers(VOCABULARY, size=300).tolist()
    expected = oracle.logits(tokens)
    errors = np.abs(generator.logits(tokens, 300) - expected).max(axis=1) / np.abs(expected).max()
    # A flip can also send a token to another expert.
    assert np.quantile(errors, 0.95 if precision == "int4" else 1) <= tolerance

    prompts = [tokens[:3], tokens[:40], tokens[5:25]]
    how = {"max_tokens": 30, "stop_tokens": []}
    streams = [onnxjit.Generator(generator).generate(prompt, **how) for prompt in prompts]
    for prompt, added in zip(prompts, in_turns(streams), strict=True):
        oracle.assert_greedy(prompt, added, tolerance)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_layers_cache_grows_in_place(family):
    path = built(family, "fp32") / "model.onnx"
    outputs = onnxjit.ExecutionSession(path, "interpreter").outputs
    caches = [x for x in outputs if x.name.endswith((".key", ".value")) and "sliding" not in x.type]
    assert onnxjit.dump(path, "program").count("= grow") >= len(caches) > 0


def test_smollm2_answers_from_one_command():
    command = (sys.executable, "-m", "onnxjit", "generate", built(SMOL, "fp32"), QUESTIONS[0])
    assert "Paris" in output_of(*command)


@pytest.mark.parametrize("count", [1, 3])
def test_smollm2_gives_onnx_runtimes_greedy_tokens(count):
    folder = built(SMOL, "fp32")
    oracle, model = Oracle(str(folder / "model.onnx")), onnxjit.Generator(folder)
    generators = [onnxjit.Generator(model) for _ in range(count)]
    in_turns([x.chat(y, max_tokens=60) for x, y in zip(generators, QUESTIONS, strict=False)])
    for generator in generators:
        tokens, stats = generator.tokens, generator.stats
        oracle.assert_greedy(tokens[: stats.prompt_tokens], tokens[stats.prompt_tokens :])
        assert stats.largest_batch == count


def print_memory_beside_the_cache(length: int) -> None:
    generator = onnxjit.Generator(onnxjit.ExecutionSession(model_file("decoder")))
    before = allocated(os.getpid())
    peak = peak_allocated(os.getpid(), lambda: generator.logits(range(length)))
    cache = length * LLAMA_1B.layers * 2 * LLAMA_1B.key_heads * LLAMA_1B.head_size * 4
    print(peak - before - cache)


def test_a_long_prompt_takes_little_memory_beside_its_cache():
    assert int(run_alone(print_memory_beside_the_cache, 4096)) < 200e6
