"""What hits, and what must not."""

import json
import os
import platform
from pathlib import Path

import numpy as np
import onnx
import onnxjit
import pytest
from numpy.testing import assert_array_equal

from tests.bindings.programs import output_of
from tests.cache.support import LARGE, SMALL, Layer, files, let_files_settle

x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 CPUs")


def test_a_hit_only_links(large):
    cold, warm = large.load(), large.load()
    assert (cold.stats.cache_hit, warm.stats.cache_hit) == (False, True)
    assert warm.stats.kernels_compiled == 0
    assert list(warm.stats.load_seconds) == ["lookup", "link"]
    assert (warm.inputs, warm.outputs, warm.metadata) == (cold.inputs, cold.outputs, cold.metadata)


def test_the_index_spares_a_hit_from_reading_the_model(large):
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    if output_of("stat", "--file-system", "--format=%T", large.path).strip() == "tmpfs":
        pytest.skip("a model on tmpfs is hashed at every load")
    let_files_settle()
    large.load()
    before = bytes_read()
    assert large.hits()
    assert bytes_read() - before < large.weight.nbytes / 4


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


# A value of each option that is not its default. A new option has to join one of these three.
SHAPES_THE_CODE = {
    "shape": "x:3x8",
    "dim": "rows:1",
    "shapeInformation": "0:1",
    "dimParams": "0:0=batch",
    "winograd": "false",
    "weights": "f16",
    "kv-cache": "f16",
    "precision": "bf16",
    "amx": "off",
    "tensor-cores": "off",
    "skip-passes": "fuse_epilogues",
    "disabled-ops": "Conv",
    "load-device-placement-file": "rules.json",
    "max-nesting": "9",
    "max-nodes": "99",
    "max-folded-size": "1M",
}
LEAVES_THE_CODE = {
    "threads": "1",
    "cache": "true",
    "cache-dir": "cache",
    "cache-size": "1G",
    "require-cache": "true",
    "tuned": "false",
    "base-dir": ".",
    "config-file": "empty.json",
    "save-device-placement-file": "saved.json",
    "onnx-op-stats": "TXT",
    "max-variants": "1",
    "max-queued-runs": "1",
    "max-run-memory": "1G",
    "max-kept-memory": "1M",
    "profile-ir": "Onnx",
    "instrument-stage": "ZHigh",
    "instrument-ops": "ALL",
    "InstrumentBeforeOp": "true",
    "InstrumentAfterOp": "true",
    "InstrumentReportTime": "true",
    "InstrumentReportMemory": "true",
    "instrument-format": "numbered",
}
# These have tests of their own below.
CHOOSES_THE_MACHINE = {
    *("mcpu", "mtriple", "backend", "device", "count-cpu-devices", "placement-heuristic")
}


@pytest.fixture
def option_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rule = {"device": "cpu", "node_type": "onnx.Add", "onnx_node_name": ".*"}
    (tmp_path / "rules.json").write_text(json.dumps({"device_placement": [rule]}))
    (tmp_path / "empty.json").write_text("{}")


def is_hit(layer, name, value):
    return onnxjit.ExecutionSession(layer.path, **{name: value}).stats.cache_hit


def test_every_option_is_in_the_key_or_known_not_to_matter():
    known = [*SHAPES_THE_CODE, *LEAVES_THE_CODE, *CHOOSES_THE_MACHINE]
    assert sorted(known) == sorted(option.name for option in onnxjit.option_table())


@pytest.mark.usefixtures("option_files")
def test_each_option_that_shapes_the_code_has_its_own_entry(small, debug_log):
    assert not small.hits()
    assert "has its content" in debug_log()
    for name, value in SHAPES_THE_CODE.items():
        assert not is_hit(small, name, value), name
        assert "for other options or shapes" in debug_log()
        assert is_hit(small, name, value), name


@pytest.mark.usefixtures("option_files")
def test_the_other_options_share_an_entry_and_change_no_code(small):
    def code(**options):
        return [onnxjit.dump(small.path, stage, **options) for stage in ("graph", "program")]

    small.load()
    usual = code()
    for name, value in LEAVES_THE_CODE.items():
        assert is_hit(small, name, value), name
        assert code(**{name: value}) == usual, name


def test_an_entry_for_this_machine_serves_no_other(small):
    small.load()
    assert not small.hits(backend="interpreter")
    other = "s390x-linux-gnu" if platform.machine() != "s390x" else "aarch64-linux-gnu"
    with pytest.raises(onnxjit.Unsupported, match="inspected, but not run"):
        small.load(mtriple=other)


@pytest.mark.skipif(not onnxjit.is_supported_backend("opencl"), reason="needs an OpenCL device")
def test_an_accelerator_and_its_heuristic_are_in_the_key(small):
    small.load()
    for heuristic in ("QualifyingOps", "FasterOps"):
        options = {"backend": "opencl", "placement_heuristic": heuristic}
        assert [small.hits(**options), small.hits(**options)] == [False, True]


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
