"""Whatever happens to the files, the answer is right."""

import os
import shutil
import struct

import onnxjit
import pytest

from tests.cache.support import LARGE, Layer, files, flip_byte, let_files_settle

TRAILER = struct.Struct("=q32xq32xq32x16x")


def middle_of(section, entry):
    weights, code, label = TRAILER.unpack(entry.read_bytes()[-TRAILER.size :])
    starts = {"weights": weights // 2, "contents": weights + code // 2}
    return (starts | {"label": weights + code + label // 2})[section]


@pytest.mark.parametrize(
    ("size", "kind", "section"),
    [
        *(("small", "entry", section) for section in ("weights", "contents", "label")),
        *(("large", "entry", section) for section in ("contents", "label")),
        *(("large", "weights", section) for section in ("weights", "contents", "label")),
    ],
)
def test_a_flipped_byte(request, folder, debug_log, size, kind, section):
    layer = request.getfixturevalue(size)
    layer.load()
    let_files_settle()
    assert layer.hits()
    (entry,) = files(folder, kind)
    flip_byte(entry, middle_of(section, entry))
    assert not layer.hits()
    assert f"the checksum of its {section} is wrong" in debug_log()
    assert layer.hits()


def test_every_byte_of_the_trailer_counts(small, folder):
    small.load()
    (entry,) = files(folder)
    for offset in range(-TRAILER.size, 0):
        flip_byte(entry, offset)
        with pytest.raises(onnxjit.Unsupported, match="damaged"):
            small.load(require_cache=True)
        flip_byte(entry, offset)
    assert small.hits()


@pytest.mark.parametrize("share", [0, 0.5, 0.9999])
@pytest.mark.parametrize(("kind", "other"), [("entry", "weights"), ("weights", "entry")])
def test_a_truncated_file(large, folder, share, kind, other):
    large.load()
    (entry,) = files(folder, kind)
    entry.chmod(0o600)
    os.truncate(entry, int(entry.stat().st_size * share))
    assert {item.kind for item in onnxjit.cache.items()} == {"damaged", other}
    assert [large.hits(), large.hits()] == [False, True]


def test_another_models_entry_under_this_ones_name(small, folder, tmp_path):
    small.load()
    (entry,) = files(folder)
    Layer.write(tmp_path / "other.onnx", seed=1).load()
    (other,) = set(files(folder)) - {entry}
    other.replace(entry)
    assert [small.hits(), small.hits()] == [False, True]


def test_a_damaged_index(tmp_path, folder):
    layer = Layer.write(tmp_path / "model.onnx", LARGE, external=True)
    let_files_settle()
    layer.load()
    assert files(folder, "note")
    sound = {note: note.read_bytes() for note in files(folder, "note")}
    for note in sound:
        flip_byte(note, -1)
    assert layer.hits()
    assert {note: note.read_bytes() for note in sound} == sound


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("is_warm", [False, True])
@pytest.mark.parametrize("fate", ["overwritten", "truncated", "deleted"])
def test_the_model_changes_under_a_session(tmp_path, folder, fate, is_warm, external):
    layer = Layer.write(tmp_path / "model.onnx", LARGE, shares_rows=True, external=external)
    if is_warm:
        layer.load()
    session = layer.load()
    victim = tmp_path / "weight.bin" if external else layer.path
    if fate == "overwritten":
        Layer.write(layer.path, LARGE, seed=1, shares_rows=True, external=external)
    elif fate == "truncated":
        os.truncate(victim, 10)
    else:
        victim.unlink()
    shutil.rmtree(folder)
    layer.check(session)
    layer.check(session, rows=2)
    assert session.stats.variants == 1


def test_the_model_changes_under_a_session_without_a_cache(tmp_path):
    layer = Layer.write(tmp_path / "model.onnx", LARGE, shares_rows=True)
    session = layer.load(cache=False)
    os.truncate(layer.path, 0)
    layer.check(session, rows=2)


def test_variants_are_cached(tmp_path):
    layer = Layer.write(tmp_path / "model.onnx", shares_rows=True)
    layer.check(layer.load(), rows=2)
    session = layer.load()
    layer.check(session, rows=2)
    assert (session.stats.variants, session.stats.kernels_compiled) == (1, 0)


@pytest.mark.parametrize("as_bytes", [False, True])
def test_a_damaged_copy_of_the_source(tmp_path, folder, as_bytes):
    layer = Layer.write(tmp_path / "model.onnx", LARGE, shares_rows=True)
    layer.load()
    (source,) = files(folder, "source")
    flip_byte(source, 1000)
    session = onnxjit.ExecutionSession(layer.path.read_bytes() if as_bytes else layer.path)
    layer.check(session, rows=2)
    assert not source.exists()
