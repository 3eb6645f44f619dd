"""Generators of token ids, against a plain loop over ONNX Runtime."""

import copy
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import islice, zip_longest

import numpy as np
import onnx
import onnxjit
import pytest

from tests.generation.decoders import POSITIONS, SPELLINGS, VOCABULARY, Oracle, decoder, some_tokens
from tests.operators.support import text_model, with_weights

every_spelling = pytest.mark.parametrize("spelling", SPELLINGS)


@cache
def session_of(spelling: str, **options) -> onnxjit.ExecutionSession:
    return onnxjit.ExecutionSession(decoder(spelling), **options)


def generator_of(spelling: str = "group_query", **options) -> onnxjit.Generator:
    return onnxjit.Generator(session_of(spelling, **options))


@cache
def oracle(spelling: str = "group_query") -> Oracle:
    return Oracle(decoder(spelling))


def constant_logits(logits) -> onnxjit.Generator:
    """A model without a cache, which gives the same logits at every position."""
    graph = "g (int64[batch, n] input_ids) => (logits) { logits = Gather(table, input_ids) }"
    table = np.tile(np.float32(logits), (len(logits), 1))
    return onnxjit.Generator(onnxjit.ExecutionSession(with_weights(graph, table=table)))


@every_spelling
@pytest.mark.parametrize("length", [1, 5, 600])
def test_greedy_tokens(spelling, length):
    generator, prompt = generator_of(spelling), some_tokens(length)
    added = list(generator.generate(prompt, max_tokens=80))
    oracle(spelling).assert_greedy(prompt, added)
    assert generator.tokens == prompt + added
    stats = generator.stats
    assert (stats.finish, stats.prompt_tokens, stats.generated_tokens) == ("length", length, 80)


@pytest.mark.parametrize("backend", ["interpreter", "opencl"])
@pytest.mark.parametrize("spelling", ["hybrid", "concat"])
def test_other_back_ends(spelling, backend):
    generators = [generator_of(spelling, backend=backend) for _ in range(2)]
    for prompts in ([some_tokens(9), some_tokens(4)], [some_tokens(9)[:5], [*some_tokens(4), 1]]):
        streams = [x.generate(y, max_tokens=6) for x, y in zip(generators, prompts, strict=True)]
        for prompt, added in zip(
            prompts, zip(*zip(*streams, strict=True), strict=True), strict=True
        ):
            oracle(spelling).assert_greedy(prompt, list(added))


@every_spelling
@pytest.mark.parametrize("positions", [1, 3, 300])
def test_logits(spelling, positions):
    generator, tokens = generator_of(spelling), some_tokens(330)
    generator.logits(tokens[:17])
    expected = oracle(spelling).logits(tokens)[-positions:]
    actual = generator.logits(tokens, positions)
    np.testing.assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())


@every_spelling
def test_only_the_last_logits_are_computed(spelling):
    session, tokens = session_of(spelling), some_tokens(200)
    onnxjit.Generator(session).logits(tokens, 1)
    with_one = session.stats.flops
    onnxjit.Generator(session).logits(tokens, 41)
    assert session.stats.flops - with_one == 40 * 2 * 64 * VOCABULARY


@every_spelling
def test_generators_share_steps_at_their_own_lengths(spelling):
    work = [(some_tokens(n), count) for n, count in ((3, 90), (40, 10), (17, 150), (300, 40))]
    generators = [generator_of(spelling) for _ in work]
    streams = [x.generate(y, max_tokens=n) for x, (y, n) in zip(generators, work, strict=True)]
    rounds = list(zip_longest(*streams))
    for i, (prompt, count) in enumerate(work):
        oracle(spelling).assert_greedy(prompt, [tokens[i] for tokens in rounds[:count]])
        assert generators[i].stats.largest_batch == len(work)

    # Each keeps its own cache when it leaves the batch.
    for generator in generators:
        prompt = [*generator.tokens, 5, 6]
        oracle(spelling).assert_greedy(prompt, list(generator.generate(prompt, max_tokens=5)))
        assert generator.stats.reused_tokens >= len(prompt) - 3


@pytest.mark.threaded
@pytest.mark.parametrize("spelling", ["group_query", "hybrid", "concat"])
def test_conversations_on_many_threads(spelling):
    session_of(spelling)

    def converse(seed):
        generator, rng, turns = generator_of(spelling), np.random.default_rng(seed), []
        for turn in range(6):
            kept = generator.tokens[: rng.integers(len(generator.tokens) + 1)]
            prompt = kept + some_tokens(int(rng.integers(1, 30)), seed + turn)
            stream = generator.generate(prompt, max_tokens=40)
            turns.append((prompt, list(islice(stream, rng.integers(1, 50)))))
        return turns

    with ThreadPoolExecutor(8) as pool:
        for turns in pool.map(converse, range(12)):
            for prompt, added in turns:
                oracle(spelling).assert_greedy(prompt, added)


def test_a_model_that_cannot_be_batched_takes_turns():
    """Its positions come from the longest past, so padding would shift them."""
    model = onnx.ModelProto.FromString(decoder("concat").SerializeToString())
    next(node for node in model.graph.node if "position_ids" in node.input).input[1] = "rows"
    session, prompts = onnxjit.ExecutionSession(model), [some_tokens(3), some_tokens(20)]
    generators = [onnxjit.Generator(session) for _ in prompts]
    streams = [x.generate(y, max_tokens=9) for x, y in zip(generators, prompts, strict=True)]
    for prompt, added in zip(prompts, zip(*zip(*streams, strict=True), strict=True), strict=True):
        Oracle(model).assert_greedy(prompt, list(added))
    assert generators[0].stats.largest_batch == 1


def test_one_conversations_fault_spares_the_others():
    near_the_end, short = generator_of("concat"), generator_of("concat")
    failing = near_the_end.generate(some_tokens(POSITIONS - 3))
    lasting = short.generate(some_tokens(4), max_tokens=20)
    added = [next(lasting), *(next(lasting) for _ in islice(failing, 2)), *lasting]
    oracle("concat").assert_greedy(some_tokens(4), added)
    assert len(added) == 20
    with pytest.raises(onnxjit.RunError, match="out of range"):
        list(failing)
    assert len(near_the_end.tokens) == POSITIONS + 1


@every_spelling
def test_a_shared_prefix_is_not_computed_again(spelling):
    generator, prompt = generator_of(spelling), some_tokens(50)
    first = list(generator.generate(prompt, max_tokens=10))
    assert list(generator.generate(prompt, max_tokens=10)) == first
    assert generator.stats.reused_tokens == len(prompt) - 1

    other = prompt[:30] + some_tokens(8)
    oracle(spelling).assert_greedy(other, list(generator.generate(other, max_tokens=10)))
    assert generator.stats.reused_tokens == (0 if spelling == "hybrid" else 30)


@every_spelling
def test_rewinding_and_copying(spelling):
    generator, prompt = generator_of(spelling), some_tokens(20)
    stream = generator.generate(prompt)
    added = list(islice(stream, 12))
    twin = copy.copy(generator)
    generator.rewind(24)
    assert (list(stream), generator.stats.finish) == ([], "stopped")
    assert generator.tokens == prompt + added[:4]
    assert list(generator.generate(max_tokens=8)) == added[4:]

    oracle(spelling).assert_greedy(prompt + added, list(twin.generate(max_tokens=8)))
    assert twin.stats.reused_tokens == len(prompt + added) - 1


@pytest.mark.parametrize("spelling", ["window", "attention", "merged"])
@pytest.mark.parametrize("how", [{}, {"temperature": 0.3, "seed": 1}])
def test_speculation_changes_no_token(spelling, how):
    generator, prompt = generator_of(spelling), [3, 4, 5, 6] * 12
    # A prompt that holds parts of its own sequel gives drafts that are right, and others.
    sequel = list(generator.generate(prompt, max_tokens=300, speculate=False, **how))
    assert generator.stats.drafted_tokens == 0
    assert list(generator.generate(prompt, max_tokens=300, **how)) == sequel
    assert generator.stats.drafted_tokens > generator.stats.accepted_tokens


def test_speculation_saves_steps():
    model = onnx.ModelProto.FromString(decoder("group_query").SerializeToString())
    for tensor in model.graph.initializer:
        if tensor.name.startswith("wo"):  # A token then decides the next, so the text loops.
            tensor.raw_data = bytes(len(tensor.raw_data))
    generator = onnxjit.Generator(onnxjit.ExecutionSession(model))
    Oracle(model).assert_greedy([1], list(generator.generate([1], max_tokens=400)))
    assert generator.stats.steps < 150 and generator.stats.accepted_tokens > 250


@pytest.mark.parametrize(
    ("how", "kept"),
    [
        ({"temperature": 1}, 5),
        ({"temperature": 0.5}, 5),
        ({"top_k": 2}, 2),
        ({"top_p": 0.8}, 3),
        ({"top_p": 0.6, "top_k": 2}, 1),
        ({"top_p": 1e-9}, 1),
    ],
)
def test_sampling_follows_the_probabilities(how, kept):
    probabilities = np.array([0.15, 0.5, 0.04, 0.25, 0.06])
    generator, count = constant_logits([*np.log(probabilities), -np.inf]), 3000
    drawn = np.bincount(list(generator.generate([0], max_tokens=count, seed=5, **how)), minlength=6)
    weights = np.append(probabilities ** (1 / how.get("temperature", 1)), 0)
    weights[np.argsort(-weights)[kept:]] = 0
    assert np.array_equal(drawn > 0, weights > 0)
    np.testing.assert_allclose(drawn / count, weights / weights.sum(), atol=0.03)


def test_a_seed_repeats_a_text_alone_and_in_a_batch():
    prompt, how = some_tokens(6), {"max_tokens": 40, "temperature": 1.5}
    alone = list(generator_of().generate(prompt, seed=7, **how))
    streams = [generator_of().generate(prompt, seed=seed, **how) for seed in (7, 8, None, None)]
    same, *others = map(list, zip(*zip(*streams, strict=True), strict=True))
    assert same == alone and len({tuple(text) for text in (same, *others)}) == 4


def test_stop_tokens():
    generator, prompt = generator_of(), some_tokens(6)
    free = list(generator.generate(prompt, max_tokens=30))
    assert list(generator.generate(prompt, stop_tokens=[free[9]])) == free[: free.index(free[9])]
    assert generator.stats.finish == "stop"
    assert list(generator.generate(prompt, max_tokens=0)) == []


def test_a_full_context():
    generator = generator_of()
    with pytest.raises(onnxjit.InvalidInput, match="context is full: the prompt has 10 tokens"):
        generator.generate(some_tokens(10), context_length=10)
    with pytest.raises(onnxjit.InvalidInput, match="context is full: the model takes 10 tokens"):
        list(generator.generate(some_tokens(4), context_length=10))
    assert len(generator.tokens) == 10
    assert len(list(generator.generate(some_tokens(4), max_tokens=6, context_length=10))) == 6


def test_cancelling_loses_nothing():
    generator, prompt, token = generator_of(), some_tokens(8), onnxjit.CancelToken()
    stream = generator.generate(prompt, cancel=token)
    added = list(islice(stream, 5))
    token.cancel()
    with pytest.raises(onnxjit.Cancelled):
        next(stream)
    with pytest.raises(onnxjit.Cancelled):
        list(generator.generate(timeout=0))
    oracle().assert_greedy(prompt, added + list(generator.generate(max_tokens=5)))


@pytest.mark.parametrize("spelling", ["group_query", "attention", "concat", "merged", "hybrid"])
def test_a_cache_of_f16(spelling):
    generator, tokens = generator_of(spelling, kv_cache="f16"), some_tokens(40)
    assert {x.dtype.name for x in generator.session.inputs if "key" in x.name} == {"float16"}
    generator.logits(tokens[:-1])
    expected = oracle(spelling).logits(tokens)[-1:]
    error = np.abs(generator.logits(tokens) - expected).max() / np.abs(expected).max()
    assert 1e-6 < error < 2e-2


def test_a_generator_outlives_its_session():
    with onnxjit.ExecutionSession(decoder("group_query")) as session:
        generator = onnxjit.Generator(session)
    oracle().assert_greedy([1], list(generator.generate([1], max_tokens=4)))


@pytest.mark.unsanitized
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_while_another_thread_generates():
    busy, done = generator_of(), threading.Event()
    expected = list(generator_of().generate([1, 2], max_tokens=9))

    def keep_busy():
        while not done.is_set():
            list(busy.generate(some_tokens(300, len(busy.tokens) % 2), max_tokens=51))

    thread = threading.Thread(target=keep_busy)
    thread.start()
    try:
        for _ in range(10):
            if (child := os.fork()) == 0:
                try:
                    streams = (
                        x.generate([1, 2], max_tokens=9, timeout=30) for x in (generator_of(), busy)
                    )
                    os._exit(any(list(stream) != expected for stream in streams))
                finally:
                    os._exit(2)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize(
    ("prompt", "how", "message"),
    [
        ([], {}, "no tokens"),
        ([VOCABULARY], {}, "not in the model's vocabulary of 96"),
        ([-1], {}, "not in any vocabulary"),
        ([1], {"temperature": -1}, "temperature"),
        ([1], {"temperature": np.nan}, "temperature"),
        ([1], {"top_p": 0}, "top-p"),
        ([1], {"top_p": 1.5}, "top-p"),
        ([1], {"top_k": -1}, "top-k"),
        ([1], {"max_tokens": -1}, "negative"),
        ([1], {"stop": "."}, "stop strings need a prompt of text"),
        ("Hello", {}, "load a folder for text"),
    ],
)
def test_bad_arguments(prompt, how, message):
    with pytest.raises(onnxjit.InvalidInput, match=message):
        generator_of().generate(prompt, **how)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        ("g (float[2] x) => (logits) { logits = Relu(x) }", "the input 'input_ids'"),
        ("g (int64[1, n] input_ids) => (y) { y = Neg(input_ids) }", "the output 'logits'"),
        (
            "g (int64[1, n] input_ids, float[2] image) => (logits) { logits = Neg(image) }",
            "'image'",
        ),
        ("g (int64[1, 8] input_ids) => (logits) { logits = Neg(input_ids) }", "a dynamic length"),
    ],
)
def test_a_model_that_is_no_decoder(graph, message):
    with pytest.raises(onnxjit.Unsupported, match=message):
        onnxjit.Generator(onnxjit.ExecutionSession(text_model(graph)))


def test_logits_that_are_not_finite():
    with pytest.raises(onnxjit.RunError, match="not finite"):
        next(constant_logits([0, np.nan, 1]).generate([0]))
