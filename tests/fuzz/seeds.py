"""Writes a fuzzer's first inputs, made from our own tests: python -m tests.fuzz.seeds NAME DIR"""

import hashlib
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import onnx
import onnxjit
import pytest

from tests.bindings.programs import ROOT
from tests.bindings.small_models import parse
from tests.engine.random_graphs.generate import generate

LARGEST = 16_000
SMALL_MODELS = ("arithmetic", "biased", "lookup", "spin", "text", "sequence", "optional", "map")


def operator_models() -> list[bytes]:
    """The first model that each test of an operator loads, as it is and with constant operands."""
    from tests.operators import support

    models = []

    def record(model: onnx.ModelProto, feed: support.Feed, *_: object, **__: object) -> None:
        forms = (support.in_form(model, feed, form)[0] for form in ("symbolic", "weights"))
        models.extend(form.SerializeToString() for form in forms)
        pytest.skip()

    with mock.patch.object(support, "run", record):
        pytest.main(["-p", "no:terminal", "-m", "not full", str(ROOT / "tests" / "operators")])
    return models


def models() -> Iterator[bytes]:
    yield from operator_models()
    for name in SMALL_MODELS:
        yield parse(name).SerializeToString()
        yield onnx.printer.to_text(parse(name)).encode()
    for seed in range(100):
        yield generate(seed).model().SerializeToString()


def entries() -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        for name in SMALL_MODELS:
            onnxjit.ExecutionSession(parse(name), cache_dir=folder)
        yield from map(Path.read_bytes, Path(folder).rglob("*.ojentry"))


def flags() -> Iterator[bytes]:
    for option in onnxjit.option_table():
        for value in ("", "=2", " 10GB", "='a b':1x-1x3", '="a,b"'):
            yield f"--{option.name}{value} --no-cache".encode()


def placements() -> Iterator[bytes]:
    """And config files, which the same fuzzer reads."""
    rules = [
        {"device": "cpu", "node_type": "onnx.(Conv|Max.*)", "onnx_node_name": r"/block\.[0-9]+/.*"},
        {"device": "nnpa", "node_type": "onnx.Gemm", "onnx_node_name": r"(a{2,3})\1"},
    ]
    settings = {
        "threads": 2,
        "cpu": {"shapes": {"x": [1, None]}, "compile_options": ["--no-cache"]},
    }
    for content in {"other": [{}], "device_placement": rules}, settings:
        for encoding in "utf-8", "utf-8-sig", "utf-16":
            yield json.dumps(content, indent=1).encode(encoding)


SEEDS = {"model": models, "cache": entries, "flags": flags, "placement": placements}

if __name__ == "__main__":
    name, folder = sys.argv[1], Path(sys.argv[2])
    seeds = [seed for seed in SEEDS[name]() if len(seed) <= LARGEST]
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
