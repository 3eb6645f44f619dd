"""What hits, and what must not."""

import os
import platform

import numpy as np
import onnx
import onnxjit
import pytest
from numpy.testing import assert_array_equal

from tests.cache.support import LARGE, SMALL, Layer, files, let_files_settle

x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 CPUs")


def test_a_hit_only_links(large):
    cold, warm = large.load(), large.load()
    assert (cold.stats.cache_hit, warm.stats.cache_hit) == (False, True)
    assert warm.stats.kernels_compiled == 0
    assert list(warm.stats.load_seconds) == ["lookup", "link"]
    assert (warm.inputs, warm.outputs, warm.metadata) == (cold.inputs, cold.outputs, cold.metadata)


def test_sessions_map_the_weights_from_the_entry(large, folder):
    with large.load(), large.load(), open("/proc/self/maps") as maps:
        modes = {line.split()[1] for line in maps if str(folder) in line}
    assert modes == {"r--p"}


def test_control_flow_and_strings_survive(small_models, tmp_path):
    words = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21]>
        words (int64[n] index) => (string[n] y) <string[2] table = {"no", "yes"}> {
            y = Gather(table, index)
        }""")
    for model, feed in [(words, np.array([1, 0])), (small_models / "spin.onnx", np.array(2))]:
        cold, warm = onnxjit.ExecutionSession(model), onnxjit.ExecutionSession(model)
        assert warm.stats.cache_hit
        assert_array_equal(warm.run([feed]), cold.run([feed]))


def test_the_key_is_the_content_not_the_path(large, tmp_path):
    large.load()
    large.path = large.path.rename(tmp_path / "moved.onnx")
    assert large.hits(threads=1)
    session = onnxjit.ExecutionSession(large.path.read_bytes())
    assert session.stats.cache_hit
    large.check(session)


@pytest.mark.parametrize("options", [{"cache": False}, {"backend": "interpreter"}])
def test_nothing_is_written(large, folder, options):
    assert not large.hits(**options)
    assert not folder.exists()


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("width", [SMALL, LARGE])
def test_one_weight_edited_in_place_with_the_time_restored(tmp_path, width, external):
    layer = Layer.write(tmp_path / "model.onnx", width, external=external)
    edited = tmp_path / "weight.bin" if external else layer.path
    let_files_settle()
    assert [layer.hits(), layer.hits()] == [False, True]
    for change, was_seen in [(1, False), (-1, True)]:
        before = edited.stat()
        layer.weight[3, 5] += change
        layer.save()
        os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert (edited.stat().st_ino, edited.stat().st_size) == (before.st_ino, before.st_size)
        let_files_settle()
        assert layer.hits() == was_seen


def test_external_data_that_has_gone_is_an_error(tmp_path):
    layer = Layer.write(tmp_path / "model.onnx", external=True)
    layer.load()
    (tmp_path / "weight.bin").unlink()
    with pytest.raises(onnxjit.InvalidModel, match="cannot read its external data"):
        layer.load()


@pytest.mark.parametrize("options", [{"shapes": {"rows": 1}}, {"winograd": False}])
def test_options_that_shape_the_code(small, debug_log, options):
    assert not small.hits()
    assert "has its content" in debug_log()
    assert not small.hits(**options)
    assert "for other options or shapes" in debug_log()
    assert small.hits(**options)


def test_require_cache(small, folder):
    with pytest.raises(onnxjit.Unsupported, match="require-cache"):
        small.load(require_cache=True)
    assert not files(folder)
    small.load()
    assert small.hits(flags="--require-cache")


@x86
def test_a_host_takes_the_best_entry_that_it_can_run(small, debug_log):
    for cpu in ("x86-64", "x86-64-v2", None):
        assert not onnxjit.cache.warm(small.path, mcpu=cpu).cache_hit
        chosen = onnxjit.cache.items()[0].path
        debug_log()
        assert small.hits()
        assert f"hit {chosen}" in debug_log()


@x86
def test_an_entry_for_a_cpu_with_other_features_is_never_run(small, debug_log):
    with open("/proc/cpuinfo") as description:
        cpu = "znver1" if "GenuineIntel" in description.read() else "sapphirerapids"
    onnxjit.cache.warm(small.path, mcpu=cpu)
    assert not small.hits()
    assert "for other CPUs" in debug_log()
    with pytest.raises(onnxjit.Unsupported, match="features that this machine lacks"):
        small.load(mcpu=cpu)
