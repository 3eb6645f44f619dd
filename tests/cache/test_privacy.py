"""What a load leaves on the disk, and who may read it."""

import os
import stat

import onnx
import onnxjit
import pytest
from onnxjit import ort
from onnxjit.cli import main

from tests.cache.support import LARGE, Layer, files, let_files_settle

OTHER_GROUP = 54321


@pytest.fixture
def layer(tmp_path):
    """Large enough to be indexed, and to be copied for its variants."""
    return Layer.write(tmp_path / "model.onnx", LARGE, shares_rows=True)


@pytest.fixture
def caches(tmp_path, monkeypatch):
    """What holds the default cache, which nothing has asked for."""
    monkeypatch.delenv("ONNXJIT_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    return tmp_path / "caches"


def test_a_model_in_memory_stays_off_the_disk(layer, caches):
    content = layer.path.read_bytes()
    with open(os.memfd_create("decrypted"), "wb", buffering=0) as memory:
        memory.write(content)
        for model in (content, onnx.load(layer.path), f"/proc/self/fd/{memory.fileno()}"):
            session = onnxjit.ExecutionSession(model)
            layer.check(session, rows=2)
    assert [port.name for port in ort.InferenceSession(content).get_outputs()] == ["y"]
    assert not caches.exists()
    layer.load()
    assert files(caches)


@pytest.mark.parametrize(
    ("options", "variables"),
    [
        ({"cache": True}, {}),
        ({"flags": "--cache"}, {}),
        ({"cache_dir": "caches"}, {}),
        ({}, {"ONNXJIT_CACHE_DIR": "caches"}),
        ({}, {"ONNXJIT_FLAGS": "--cache"}),
    ],
)
def test_bytes_are_cached_on_request(small, caches, monkeypatch, options, variables):
    monkeypatch.chdir(caches.parent)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    sessions = [onnxjit.ExecutionSession(small.path.read_bytes(), **options) for _ in range(2)]
    assert [session.stats.cache_hit for session in sessions] == [False, True]
    assert len(files(caches)) == 1


def test_bytes_find_a_baked_entry_if_one_is_required(small, caches):
    onnxjit.cache.warm(small.path)
    small.check(onnxjit.ExecutionSession(small.path.read_bytes(), require_cache=True))


def bake(layer, folder):
    """The leave to read that the group and others have, for each kind of file."""
    let_files_settle()
    assert main(["compile", str(layer.path), "--cache"]) == 0
    return {
        kind: {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in files(folder, kind)}
        for kind in ("entry", "source")
    }


@pytest.mark.parametrize(
    ("mode", "readers"), [(0o600, 0), (0o640, 0o040), (0o604, 0), (0o664, 0o044)]
)
def test_a_baked_file_is_no_more_readable_than_the_model(layer, folder, capfd, mode, readers):
    layer.path.chmod(mode)
    assert bake(layer, folder) == {"entry": {readers}, "source": {readers}}
    assert not any(path.stat().st_mode & 0o077 & ~mode for path in folder.rglob("*.oj*"))
    assert ("not all users may read" in capfd.readouterr().err) == (readers != 0o044)


def test_private_external_data_makes_a_private_entry(tmp_path, folder):
    layer = Layer.write(tmp_path / "model.onnx", LARGE, shares_rows=True, external=True)
    for mode, readers in (0o600, 0), (0o644, 0o044), (0o600, 0):
        layer.path.chmod(0o644)
        (tmp_path / "weight.bin").chmod(mode)
        assert bake(layer, folder) == {"entry": {readers}, "source": {readers}}


@pytest.mark.skipif(os.geteuid() != 0, reason="gives a file to another group")
def test_it_is_the_models_group_that_may_read(layer, folder):
    os.chown(layer.path, -1, OTHER_GROUP)
    layer.path.chmod(0o640)
    assert bake(layer, folder)["entry"] == {0o040}
    assert files(folder)[0].stat().st_gid == OTHER_GROUP
