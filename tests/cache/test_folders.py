"""Where the cache is, and whose files it trusts."""

import os
import stat
import tempfile
from pathlib import Path

import onnxjit
import pytest

from tests.cache.support import LARGE, Layer, files, finish

OTHER_USER = 54321
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="acts as two users")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_the_default_folder_is_private(small, tmp_path, monkeypatch):
    monkeypatch.delenv("ONNXJIT_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    assert [small.hits(), small.hits()] == [False, True]
    folder = tmp_path / "caches" / "onnxjit"
    assert onnxjit.cache.folder() == str(folder)
    assert [mode(folder), mode(files(folder)[0])] == [0o700, 0o400]


def test_a_missing_home_costs_one_warning(small, tmp_path):
    home = tmp_path / "nobody"
    env = {"ONNXJIT_CACHE_DIR": "", "XDG_CACHE_HOME": "", "HOME": str(home)}
    _, errors = finish(small.start(f"onnxjit.ExecutionSession({str(small.path)!r})", env=env))
    assert errors.count("there is no home folder") == 1
    assert not home.exists()


def test_a_folder_that_cannot_be_made(small, capfd):
    assert not small.hits(cache_dir=small.path / "cache")
    assert "warning: cannot write to the cache" in capfd.readouterr().err
    with pytest.raises(onnxjit.RunError, match="cannot be cached: Not a directory"):
        onnxjit.cache.warm(small.path, cache_dir=small.path / "cache")


def test_a_folder_that_anyone_may_write(small, folder):
    folder.mkdir()
    folder.chmod(0o1777)
    assert [small.hits(), small.hits()] == [False, True]
    (private,) = folder.iterdir()
    assert (private.name, mode(private)) == (f"onnxjit-{os.geteuid()}", 0o700)


def test_a_link_in_place_of_the_private_subfolder(small, folder, tmp_path, capfd):
    for path in (folder, tmp_path / "elsewhere"):
        path.mkdir()
    folder.chmod(0o1777)
    (folder / f"onnxjit-{os.geteuid()}").symlink_to(tmp_path / "elsewhere")
    small.load()
    assert "not this user's alone" in capfd.readouterr().err
    assert not any((tmp_path / "elsewhere").iterdir())


@pytest.mark.parametrize("permissions", [0o620, 0o602])
def test_an_entry_that_others_may_write(small, folder, permissions):
    small.load()
    files(folder)[0].chmod(permissions)
    assert [small.hits(), small.hits()] == [False, True]


@as_root
def test_an_entry_of_another_user(small, folder):
    small.load()
    os.chown(files(folder)[0], OTHER_USER, -1)
    assert [small.hits(), small.hits()] == [False, True]


@as_root
@pytest.mark.parametrize("permissions", [0o755, 0o1777])
def test_a_cache_baked_by_root_serves_another_user(permissions):
    with tempfile.TemporaryDirectory() as name:  # pytest's own folders are closed to others.
        folder = Path(name)
        folder.chmod(permissions)
        layer = Layer.write(folder / "model.onnx", LARGE, shares_rows=True, external=True)
        layer.load(cache_dir=folder)
        onnxjit.cache.warm(layer.path, cache_dir=folder)
        # The first session has Python import all that it needs while it still can.
        prelude = f"""
onnxjit.ExecutionSession({str(layer.path)!r}, backend="interpreter")
os.setuid({OTHER_USER})"""
        assert finish(layer.start(prelude, env={"ONNXJIT_CACHE_DIR": name})) == (True, "")
