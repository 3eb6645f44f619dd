"""What the tests of ONNX Runtime's clients share."""

import os
import subprocess

import numpy as np

from bench.clients.packages import QUIET
from bench.clients.programs import run
from tests.operators.support import random, with_weights


def embedder():
    """A small model with MiniLM's inputs and output."""
    graph = """g (int64[n, t] input_ids, int64[n, t] attention_mask, int64[n, t] token_type_ids)
        => (float[n, t, 32] last_hidden_state) {
        marked = Mul(input_ids, attention_mask)  ids = Add(marked, token_type_ids)
        words = Gather(table, ids)  mixed = MatMul(words, weights)  last_hidden_state = Tanh(mixed)
    }"""
    model = with_weights(graph, 17, table=random(2100, 32), weights=random(32, 32) / 8)
    model.ir_version = 8
    del model.opset_import[1:]
    return model


def assert_switches(real, switched, model, folder):
    """Both commands give the same numbers, and only the second leaves a model in our cache."""
    cache = folder / "cache"
    expected = run(real, model, 2, ONNXJIT_CACHE_DIR=cache)
    assert not cache.exists()
    actual = run(switched, model, 2, ONNXJIT_CACHE_DIR=cache)
    assert list(cache.rglob("*.ojentry"))
    assert len(expected.numbers) == 8
    np.testing.assert_allclose(actual.numbers, expected.numbers, atol=1e-5)


def outcome_of(*command, cwd=None, **variables):
    environment = os.environ | QUIET | {name: str(value) for name, value in variables.items()}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
