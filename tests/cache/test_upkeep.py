"""Eviction, and the commands that fill and empty the cache."""

import json
import pty
import sys
import time

import onnxjit
import pytest
from onnxjit.cli import main, progress

from tests.cache.support import LARGE, Layer, files, let_files_settle

ROOM_FOR_TWO = "4500K"


def cached_models():
    return [item.model for item in onnxjit.cache.items() if item.kind == "entry"]


def test_the_least_recently_used_goes_even_while_in_use(tmp_path):
    a, b, c = (Layer.write(tmp_path / name, LARGE, seed=ord(name)) for name in "abc")
    sessions = []
    for layer in (a, b, a, c):
        sessions.append((layer, layer.load(cache_size=ROOM_FOR_TWO)))
        let_files_settle()
    assert cached_models() == ["c", "a"]
    onnxjit.cache.clear()
    assert cached_models() == []
    for layer, session in sessions:
        layer.check(session)


def test_a_model_too_large_for_the_cache_evicts_nothing(small, large, capfd):
    small.load()
    large.load(cache_size="1M")
    assert "cache-size" in capfd.readouterr().err
    assert cached_models() == ["small.onnx"]


def test_clearing_touches_only_the_caches_files(small, folder):
    small.load()
    (entry,) = files(folder)
    others = [folder / "abc.ojentry", entry.with_suffix(".txt"), entry.with_stem("notes")]
    for path in others:
        path.write_text("mine")
    onnxjit.cache.clear()
    assert {path for path in folder.rglob("*") if path.is_file()} == set(others)


def test_the_commands(small, large, folder, capsys):
    def output(*words):
        assert main(list(map(str, words))) == 0
        return capsys.readouterr().out

    assert output("cache", "dir") == f"{folder}\n"
    assert output("cache", "list") == "the cache is empty\n"
    assert output("compile", large.path, "--cache").startswith("cached")
    assert output("compile", large.path, "--cache") == "already in the cache\n"
    let_files_settle()
    output("compile", small.path, "--cache", "--dim", "rows:1")
    assert small.hits(shapes={"rows": 1}, require_cache=True)
    assert "large.onnx" in output("cache", "list")
    assert output("cache", "prune") == "removed 0 items, 0 B\n"
    removed = json.loads(output("cache", "prune", "--cache-size", "1M", "--json"))
    assert [(item["kind"], item["model"]) for item in removed] == [
        ("weights", "large.onnx"),
        ("entry", "large.onnx"),
    ]
    assert output("cache", "clear").startswith("removed 1 item,")
    assert main(["compile", str(small.path), "--cache", "--EmitLib"]) == 1


@pytest.mark.parametrize("size", ["-1", "1.5", "1,5G", "1 Gx", "G", "nan", "much", ""])
def test_a_bad_size(size):
    with pytest.raises(onnxjit.InvalidInput, match=f"cache-size.*'{size}'"):
        onnxjit.cache.prune(cache_size=size)


def test_progress_shows_on_a_terminal_alone(monkeypatch, capsys):
    with progress.compiling("model.onnx"):
        time.sleep(0.7)
    assert capsys.readouterr().err == ""
    screen, terminal = pty.openpty()
    with (
        open(screen, "rb", 0) as shown,
        open(terminal, "w") as stderr,
        monkeypatch.context() as patch,
    ):
        patch.setattr(sys, "stderr", stderr)
        with progress.compiling("model.onnx"):
            seen = b""
            while b"compiling model.onnx" not in seen:
                seen += shown.read(100)
