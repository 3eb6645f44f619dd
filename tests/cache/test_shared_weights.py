"""Entries of one model share their packed weights, on disk and in memory."""

import re
from pathlib import Path

import onnx
import onnxjit
import pytest

from tests.cache.support import LARGE, Layer, files, flip_byte
from tests.operators.support import random, with_weights

pytestmark = pytest.mark.threaded

ONE_ROW = {"shapes": {"rows": 1}}
WEIGHT_BYTES = 4 * LARGE * LARGE


def mapped_bytes(folder):
    spans = re.findall(rf"^(\w+)-(\w+) .* {folder}/", Path("/proc/self/maps").read_text(), re.M)
    return sum(int(end, 16) - int(start, 16) for start, end in spans)


def test_shape_hints_share_one_file_and_one_mapping(large, folder):
    sessions = [large.load(), large.load(**ONE_ROW), large.load(), large.load(**ONE_ROW)]
    assert [session.stats.cache_hit for session in sessions] == [False, False, True, True]
    assert (len(files(folder)), len(files(folder, "weights"))) == (2, 1)
    assert sum(item.bytes for item in onnxjit.cache.items()) < 1.2 * WEIGHT_BYTES
    assert WEIGHT_BYTES <= mapped_bytes(folder) < 1.2 * WEIGHT_BYTES


def test_a_variant_shares_them_too(tmp_path, folder):
    layer = Layer.write(tmp_path / "model.onnx", LARGE, shares_rows=True)
    layer.check(layer.load(), rows=3)
    assert (len(files(folder)), len(files(folder, "weights"))) == (2, 1)


def test_another_packing_has_a_file_of_its_own(tmp_path, folder):
    layer = Layer.write(tmp_path / "model.onnx", 2 * LARGE)
    assert [layer.hits(), layer.hits(weights="f16")] == [False, False]
    stores_f16 = "x float16" in onnxjit.dump(layer.path, "program", weights="f16")
    assert len(files(folder, "weights")) == 1 + stores_f16


def test_an_entry_whose_weights_are_gone_or_damaged_is_a_miss(large, folder):
    large.load()
    large.load(**ONE_ROW)
    for spoil in (Path.unlink, lambda path: flip_byte(path, 1000)):
        spoil(*files(folder, "weights"))
        assert [large.hits(), large.hits(), large.hits(**ONE_ROW)] == [False, True, True]


def test_weights_are_not_shared_if_the_cache_could_not_hold_them_with_the_rest(tmp_path):
    graph = "g (float[1000, 1000] x, float[n, 450] z) => (y, q) { y = Add(x, w)  q = MatMul(z, v) }"
    model = with_weights(graph, w=random(1000, 1000), v=random(450, 450))
    onnx.save(model, path := tmp_path / "model.onnx")
    for weights in ("f32", "f16", "f32"):
        options = {"cache_size": 5_550_000, "weights": weights}
        onnxjit.cache.warm(path, **options)
        assert onnxjit.ExecutionSession(path, require_cache=True, **options).stats.cache_hit
